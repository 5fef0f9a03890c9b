// Keeps Node.js busy for the given number of CPU seconds. V8's parser and compilers, and Node's own recursive
// JavaScript, give deep and varied stacks.
"use strict";
const assert = require("assert");
const util = require("util");
const v8 = require("v8");
const vm = require("vm");

const sources = Object.entries(process.binding("natives"))
  .filter(([name, text]) => name.startsWith("internal/") && !name.includes("deps/") && typeof text === "string")
  .map(([, text]) => text);

let seed = 1;
const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;

function tree(depth, words) {
  if (depth === 0) return random(2) ? words[random(words.length)] : random(1e6) / 7;
  const children = Array.from({ length: 1 + random(3) }, () => tree(depth - 1, words));
  if (random(2)) return children;
  return Object.fromEntries(children.map((child) => [words[random(words.length)], child]));
}

function work(round) {
  const source = sources[round % sources.length];
  new vm.Script(`(function () {${source}\n}); // ${round}`);
  const value = tree(5, source.match(/[a-z]\w+/g) ?? ["word"]);
  assert.deepStrictEqual(JSON.parse(JSON.stringify(value)), v8.deserialize(v8.serialize(value)));
  util.inspect(value, { depth: null, sorted: true });
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

for (let round = 0; cpuSeconds() < Number(process.argv[2]); round++) work(round);
