"""What a photographer said about a picture reaches the outputs, and nothing else does."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import scenes
from PIL import Image

import burstfuse
from burstfuse.files import xmp
from burstfuse.files.find import own_description

PACKET = """<?xpacket begin=""?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:aux="http://ns.adobe.com/exif/1.0/aux/"
 xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" xmlns:darktable="http://darktable.sf.net/"
 xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
 xap:Rating="4" aux:Lens="Nifty 50" aux:SerialNumber="SECRET-1" exif:GPSLatitude="48,6.0N" crs:Exposure2012="EDIT">
<dc:subject exif:GPSLongitude="SECRET-3"><rdf:Bag><rdf:li>fjörd</rdf:li><rdf:li>&lt;b&gt; &amp; "c"</rdf:li>
</rdf:Bag></dc:subject>
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Dusk</rdf:li></rdf:Alt></dc:title>
<ext:LocationShown><rdf:Bag><rdf:li ext:City="SECRET-2" crs:Look="EDIT"/></rdf:Bag></ext:LocationShown>
<darktable:history><rdf:Seq><rdf:li><rdf:Description xap:Label="EDIT"/></rdf:li></rdf:Seq></darktable:history>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def source(folder, packet=PACKET, tags=()):
    frames = scenes.mosaics(scenes.texture((32, 48)))
    return scenes.write_frames(folder, frames, [(700, "B", len(packet), packet), *tags])[0]


def written(path):
    with Image.open(path) as image:
        return bytes(image.info["xmp"])


@pytest.mark.parametrize("suffix", [".dng", ".jpg", ".png", ".tif"])
def test_ratings_and_keywords_pass_places_follow_keep_private_and_edits_stay_behind(tmp_path, suffix):
    result = burstfuse.merge(source(tmp_path))

    usual, asked = result.save(tmp_path / f"a{suffix}"), result.save(tmp_path / f"b{suffix}", keep_private=True)

    assert {"4", "fjörd", '<b> & "c"', "Dusk"} <= set(ElementTree.fromstring(written(usual)).itertext())
    for secret in (b"SECRET-1", b"SECRET-2", b"48,6.0N"):
        assert (secret in usual.read_bytes(), secret in written(asked)) == (suffix == ".dng", True)
    assert not any(word in asked.read_bytes() for word in (b"EDIT", b"SECRET-3"))
    with Image.open(usual) as image:
        assert image.getexif().get_ifd(34665)[42036] == "Nifty 50"


@pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")
@pytest.mark.parametrize("suffix", [".dng", ".jpg", ".png", ".tif"])
def test_exiftool_reads_the_rating(tmp_path, suffix):
    out = burstfuse.merge(source(tmp_path)).save(tmp_path / f"out{suffix}")

    found = subprocess.run(["exiftool", "-s3", "-warning", "-XMP-xmp:Rating", "-Title", out], capture_output=True)

    assert found.stdout.split() == [b"4", b"Dusk"]


def test_a_sidecar_has_the_last_word_and_time_codes_reach_the_dng(tmp_path):
    path = source(tmp_path, tags=[(51043, "B", 8, bytes(range(8))), (51044, "2i", 1, (24, 1))])
    path.with_suffix(".xmp").write_bytes(PACKET.replace(b'Rating="4"', b'Rating="2"'))

    first, _ = scenes.dng_tags(burstfuse.merge(path).save(tmp_path / "out.dng"))

    assert xmp.text(xmp.parse(first[700].data), "xmp:Rating") == "2"
    assert (first[51043].data, first[51044].numbers[0]) == (bytes(range(8)), 24)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_caption_too_long_for_a_jpeg_is_left_out_alone(tmp_path, suffix):
    out = burstfuse.merge(source(tmp_path, PACKET.replace(b"Dusk", b"Dusk" * 20000))).save(tmp_path / f"out{suffix}")

    assert xmp.parse(written(out)).keys() == {"xmp:Rating", "aux:Lens", "dc:subject"}
    assert own_description(out)


def test_entities_are_never_expanded(tmp_path):
    (tmp_path / "mine.txt").write_text("SECRET")
    for entity in ('"SECRET"', f'SYSTEM "{(tmp_path / "mine.txt").as_uri()}"'):
        declaration = f"<!DOCTYPE x:xmpmeta [<!ENTITY e {entity}>]>".encode()

        assert xmp.parse(declaration + PACKET.replace(b"Dusk", b"&e;")) == {}


def test_any_depth_and_any_damage_give_well_formed_xml():
    rng = np.random.default_rng(0)
    packets = [PACKET.replace(b"Dusk", b"<rdf:li>" * 5000 + b"</rdf:li>" * 5000)]
    for _ in range(1500):
        start, end = np.sort(rng.integers(len(PACKET), size=2))
        junk = [rng.bytes(1), PACKET[end : end + rng.integers(30)], b""][rng.integers(3)]
        packets.append(PACKET[:start] + junk + PACKET[start + rng.integers(3) :])

    outputs = [xmp.packet(xmp.parse(packet), private=True) for packet in packets]

    assert sum(len(ElementTree.fromstring(output)) for output in outputs if output) > 50
