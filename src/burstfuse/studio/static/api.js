// Talking to the server. Addresses are relative, so each carries the secret that is in the page's own.

export class Gone extends Error {
  message = "The studio has stopped";
}

export async function send(name, body = {}, signal) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  };
  const response = await fetch(`api/${name}`, request).catch(error => {
    throw signal?.aborted ? error : new Gone();
  });
  if (response.status === 403) throw new Gone();
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const call = async (name, body, signal) => (await send(name, body, signal)).json();

/** `work` never runs twice at once. If it is asked for meanwhile, it runs once more afterwards. */
export function coalesced(work) {
  let running, again;
  return () => {
    again = true;
    return (running ??= (async () => {
      try {
        while (again) {
          again = false;
          await work();
        }
      } finally {
        running = undefined;
      }
    })());
  };
}
