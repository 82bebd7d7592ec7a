// Asking the daemon, and what is known of its cameras.

const PATIENCE = 4000; // milliseconds
const LOGGED_OUT = "The password is no longer accepted. Log in again, or reload the page.";

export const known = { cameras: [], fault: null };

export function address(path, query = {}) {
  const here = location.origin + location.pathname; // without any login that the address holds
  return new URL(`api/${path}?${new URLSearchParams(query)}`, here).href;
}

export async function ask(path, query = {}, { patience = PATIENCE, ...options } = {}) {
  if (known.fault === LOGGED_OUT && patience) throw new Error(LOGGED_OUT);
  const signal = patience ? AbortSignal.timeout(patience) : null;
  const response = await fetch(address(path, query), { signal, ...options }).catch((cause) => {
    throw new Error("The daemon does not answer.", { cause });
  });
  if (response.status === 401) throw new Error(LOGGED_OUT);
  const answer = await response.json().catch(() => ({ error: `The daemon cannot be reached (${response.status}).` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// A request waits while the browser asks for a login, and giving up on it would close that dialog.
export async function loadCameras() {
  try {
    Object.assign(known, { cameras: await ask("cameras", {}, known.fault === LOGGED_OUT ? { patience: 0 } : {}), fault: null });
  } catch (error) {
    known.fault = error.message;
    if (error.cause?.name !== "TimeoutError") return;
    known.fault = await ask("cameras", {}, { credentials: "omit", patience: 1000 }).then(() => null, ({ message }) => message);
  }
}

// Whether a camera's picture and figures are current, and its state in words.
export function health({ status }) {
  if (known.fault) return { live: false, well: false, text: "unknown" };
  if (!status) return { live: false, well: false, text: "starting; the first start spends some minutes compiling" };
  const text = status.trouble ?? `${status.state}, ${status.tracks} tracked`;
  return { live: status.state === "live", well: !status.trouble, text };
}

export const jpegAddress = (base64) => `data:image/jpeg;base64,${base64}`;

// Shows a camera's latest picture in an image, once that is decoded. Gives the snapshot, or null.
export async function loadPicture(image, query, isWanted = () => true) {
  const snapshot = await ask("snapshot", query).catch(() => null);
  if (!snapshot) return null;
  const next = Object.assign(new Image(), { src: jpegAddress(snapshot.jpeg) });
  await next.decode();
  if (!isWanted()) return null;
  image.src = next.src;
  return snapshot;
}
