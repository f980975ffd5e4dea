// The service's public routes. Addresses are relative, so the console also works behind a path prefix.

const STORED_AS = "lossforge-key";
const UNREACHABLE = "The service did not answer. Check that it is running, and try again.";

class Session extends EventTarget {
  ended = "";

  get key() {
    return sessionStorage.getItem(STORED_AS);
  }

  start(key) {
    sessionStorage.setItem(STORED_AS, key);
    this.dispatchEvent(new Event("change"));
  }

  end(why = "") {
    this.ended = why;
    sessionStorage.removeItem(STORED_AS);
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();

async function refusal(status, body) {
  let message = `The service answered with status ${status}.`;
  try {
    message = JSON.parse(await body.text()).error.message;
  } catch {
    // A proxy's own error page has no message for us.
  }
  if (status === 401 && session.key) session.end(message);
  return Object.assign(new Error(message), { status });
}

export async function request(address, { method = "GET", json, headers, signal, key = session.key } = {}) {
  let response;
  try {
    headers = { Authorization: `Bearer ${key}`, ...(json && { "Content-Type": "application/json" }), ...headers };
    response = await fetch(address, { method, headers, signal, body: json && JSON.stringify(json), cache: "no-store" });
  } catch (error) {
    throw signal?.aborted ? error : new Error(UNREACHABLE);
  }
  if (!response.ok) throw await refusal(response.status, response);
  return response;
}

export const get = async (address, signal) => (await request(address, { signal })).json();
export const send = async (method, address, json, signal) => (await request(address, { method, json, signal })).json();

// XMLHttpRequest, because fetch does not tell how much of a body has been sent.
export function sendFile(address, file, query, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", `${address}?${new URLSearchParams([["filename", file.name], ...query])}`);
    call.setRequestHeader("Authorization", `Bearer ${session.key}`);
    call.responseType = "blob";
    call.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    call.onload = async () => (call.status < 300 ? resolve(call) : reject(await refusal(call.status, call.response)));
    call.onerror = () => reject(new Error(UNREACHABLE));
    signal.addEventListener("abort", () => call.abort());
    call.send(file);
  });
}

// A job's events after the one numbered `after`. EventSource is no use here: it cannot send a key.
export async function* events(address, after, signal) {
  const response = await request(address, { headers: { "Last-Event-ID": after }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const blocks = (unfinished + piece.value).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
      if (fields.data) yield { id: fields.id, type: fields.event, data: JSON.parse(fields.data) };
    }
  }
}
