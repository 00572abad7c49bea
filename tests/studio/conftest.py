import http.client
import json
import time
from threading import Thread
from urllib.parse import urlsplit

import pytest
import scenes

from burstfuse.files.ifd import Code


@pytest.fixture
def card(tmp_path):
    """Bursts a and b of three frames, and c of two, a minute apart."""
    for minute, (name, count) in enumerate({"a": 3, "b": 3, "c": 2}.items()):
        frames = scenes.mosaics(scenes.texture(seed=minute), count)
        tags = [(Code.TIME_TAKEN, "s", 0, f"2026:06:01 12:0{minute}:00")]
        scenes.write_frames(tmp_path / "card", frames, tags, [f"{name}{n}.dng" for n in range(count)])
    return tmp_path / "card"


class Running:
    """A studio on a free port of the loopback, and a client for it."""

    def __init__(self, store):
        from burstfuse.studio.api import Studio
        from burstfuse.studio.server import Server

        self.server = Server(Studio(store))
        self.address = urlsplit(self.server.address)
        self.thread = Thread(target=self.server.listen)
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()

    def request(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.address.netloc)
        try:
            headers = {"Content-Type": "application/json"} | (headers or {})
            connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            response.content = response.read()
            return response
        finally:
            connection.close()

    def send(self, name, **body):
        return self.request(f"{self.address.path}api/{name}", body or {"known": None})

    def call(self, name, **body):
        response = self.send(name, **body)
        assert response.status == 200, response.content
        return json.loads(response.content)

    def refusal(self, name, **body):
        response = self.send(name, **body)
        assert response.status == 400, response.content
        return json.loads(response.content)["error"]

    def at_rest(self):
        while (state := self.call("state"))["reading"]["stage"] != "done" or state["merging"]["busy"]:
            time.sleep(0.02)
        return state

    def open(self, folder):
        self.call("open", path=str(folder))
        return self.at_rest()


@pytest.fixture
def start(tmp_path):
    """Each call starts a studio, with the same stored choices."""
    pytest.importorskip("fastapi")
    started = []

    def start():
        started.append(Running(tmp_path / "store"))
        return started[-1]

    yield start
    for studio in started:
        studio.stop()


@pytest.fixture
def studio(start):
    return start()
