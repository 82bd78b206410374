// A WebSocket on a slow line. As on TCP, nothing overtakes what was sent before it.

/** @param {string} url @param {() => number} oneWayMs */
export function openLaggingSocket(url, oneWayMs) {
  const real = new WebSocket(url);
  const [up, down] = [delayLine(oneWayMs), delayLine(oneWayMs)];
  const socket = {
    send: (bytes) => up(() => real.readyState === WebSocket.OPEN && real.send(bytes)),
    close: () => up(() => real.close()),
  };
  real.binaryType = "arraybuffer";
  for (const handler of ["onopen", "onmessage", "onclose"]) {
    real[handler] = (event) => down(() => socket[handler](event));
  }
  return socket;
}

/** @param {() => number} delayMs */
function delayLine(delayMs) {
  const waiting = [];
  const release = () => {
    while (waiting[0]?.isDue) waiting.shift().action();
  };
  return (action) => {
    const delay = delayMs();
    const entry = { action, isDue: delay <= 0 };
    waiting.push(entry);
    if (entry.isDue) return release();
    setTimeout(() => {
      entry.isDue = true;
      release();
    }, delay);
  };
}
