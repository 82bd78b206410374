// Sends bytes through the ws package, as three fragments with a ping between, and prints what
// comes back.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const WebSocket = createRequire(new URL("../../../web/", import.meta.url))("ws");
const [url, hex, origin, ca] = process.argv.slice(2);
const bytes = Buffer.from(hex, "hex");
const socket = new WebSocket(url, { origin, ca: ca ? readFileSync(ca) : undefined });

socket.on("open", () => {
  socket.send(bytes.subarray(0, 1), { fin: false });
  socket.ping("hello");
  socket.send(bytes.subarray(1, 3), { fin: false });
  socket.send(bytes.subarray(3));
});
socket.on("pong", (data) => console.log(`pong ${data}`));
socket.on("message", (data) => console.log(`received ${data.length}`));
socket.on("close", (code) => console.log(`closed ${code}`));
socket.on("error", (error) => console.log(error.message));
