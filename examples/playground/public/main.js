// Joins the controls, the client and the painter.

import { openLaggingSocket } from "./lag.js";
import { connect } from "./nearcast.js";
import { Painter } from "./painter.js";

const KEYS = {
  KeyW: [0, -1], KeyA: [-1, 0], KeyS: [0, 1], KeyD: [1, 0],
  ArrowUp: [0, -1], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowRight: [1, 0],
};
const ACCELERATION = 4000;
const HACK = 2.5;

const element = (id) => document.getElementById(id);
const show = (id, text) => (element(id).textContent = text);

const name = new URLSearchParams(location.search).get("name") ?? `Visitor ${Math.ceil(Math.random() * 99)}`;
const oneWayMs = () => (element("latency").valueAsNumber + element("jitter").valueAsNumber * (2 * Math.random() - 1)) / 2;
const gate = `ws://${location.hostname}:${await (await fetch("gate")).text()}`;
const client = await connect(gate, { token: name, openSocket: (url) => openLaggingSocket(url, oneWayMs) });

const painter = new Painter(element("world"));
const self = { kind: "player", name };
const figures = new Map();
const held = new Set();
let [ownCid, departed, population, corrections] = [null, [], 0, 0];

/** Splits "word the rest". */
function parse(bytes) {
  const [word, ...rest] = new TextDecoder().decode(bytes).split(" ");
  return [word, rest.join(" ")];
}

function log(text) {
  element("log").prepend(Object.assign(document.createElement("li"), { textContent: text }));
  element("log").children[6]?.remove();
}

client.on("placed", ({ cid }) => {
  ownCid = cid;
  show("banner", "");
});
client.on("closed", ({ reason, retry }) => show("banner", retry ? "Reconnecting…" : `Closed: ${reason}`));
client.on("corrected", () => show("corrections", ++corrections));
client.on("enter", ({ cid }) => figures.set(cid, { kind: "bot", enteredAt: performance.now() }));

client.on("leave", ({ cid }) => {
  const figure = figures.get(cid);
  figures.delete(cid);
  if (figure.position) departed.push({ ...figure, leftAt: performance.now() });
  if (figure.kind === "player") log(`${figure.name} left`);
});

client.on("metadata", ({ cid, bytes }) => {
  const [kind, name] = parse(bytes);
  Object.assign(figures.get(cid), { kind, name });
  if (kind === "player") log(`${name} is here`);
});

client.on("message", ({ from, bytes }) => {
  const [word, rest] = parse(bytes);
  const [figure, at] = [from === ownCid ? self : figures.get(from), performance.now()];
  const [first, second] = rest.split(" ");
  if (word === "say") figure.said = { text: rest, at };
  if (word === "say" && figure.kind === "player") log(`${figure.name}: ${rest}`);
  if (word === "zap") figure.zapped = { angle: (rest * Math.PI) / 180, at };
  if (word === "violation") show("violations", `${first} (${second.replaceAll("_", " ")})`);
  if (word === "stats") {
    show("tick", `${(first / 1000).toFixed(2)} ms`);
    population = second;
  }
});

function move() {
  const [x, y] = [0, 1].map((axis) => Math.sign([...held].reduce((sum, key) => sum + KEYS[key][axis], 0)));
  const speed = (HACK * (client.state()?.maxSpeed ?? 0)) / (Math.hypot(x, y) || 1);
  client.ignoreLimits(element("hack").checked);
  if (element("hack").checked) client.walk({ x: x * speed, y: y * speed });
  else client.steer({ x, y }, ACCELERATION);
}

const tell = (text) => client.state() && client.send(text);

addEventListener("keydown", (event) => {
  if (event.target === element("words")) return event.key === "Escape" && element("words").blur();
  const talks = event.key === "Enter" && event.target !== element("root");
  if (talks) element("words").focus();
  if (talks || event.code in KEYS) event.preventDefault();
  if (event.code in KEYS) held.add(event.code);
  move();
});
addEventListener("keyup", (event) => held.delete(event.code) && move());
addEventListener("blur", () => {
  held.clear();
  move();
});
addEventListener("pagehide", () => client.leave());

element("hack").onchange = move;
element("root").onclick = () => tell("root");

element("world").onclick = ({ offsetX, offsetY, target }) => {
  const angle = Math.atan2(offsetY - target.clientHeight / 2, offsetX - target.clientWidth / 2);
  tell(`zap ${Math.round((angle * 180) / Math.PI)}`);
};

element("chat").onsubmit = (event) => {
  event.preventDefault();
  if (element("words").value.trim()) tell(`say ${element("words").value}`);
  element("words").value = "";
  element("words").blur();
};

for (const id of ["latency", "jitter"]) {
  element(id).oninput = () => show(`${id}-value`, `${element(id).value} ms`);
  element(id).oninput();
}

let counted = 0;
setInterval(() => {
  show("bytes", `${client.bytesReceived - counted} B/s`);
  counted = client.bytesReceived;
  departed = departed.filter(({ leftAt }) => performance.now() - leftAt < 1000);
}, 1000);

function frame() {
  requestAnimationFrame(frame);
  const [state, others] = [client.state(), client.others()];
  if (!state) return;
  self.position = element("prediction").checked ? state.position : state.authoritative;
  const present = others.map(({ cid, position, velocity }) => Object.assign(figures.get(cid), { position, velocity }));
  painter.paint(state, self, [...departed, ...present], performance.now());
  show("position", `${Math.round(self.position.x)}, ${Math.round(self.position.y)}`);
  show("queue", state.queueLength);
  show("round-trip", `${state.roundTrip} ms`);
  show("in-view", `${others.length} of ${population}`);
}
frame();
