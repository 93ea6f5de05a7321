// Writes a seeded random script whose tasks log their own kind, name and line of scheduling.
// usage: random_tasks.js SEED TASKS
//
// Some of its functions are called over and over, so that each of V8's compilers has its turn.
"use strict";

let state = Number(process.argv[2]) * 2654435761 + 1;
const wanted = Number(process.argv[3]);

/** @param {number} limit */
function random(limit) {
  state = (Math.imul(state, 1103515245) + 12345) >>> 0;
  return (state >>> 8) % limit;
}

// Each form schedules the function that begins where it says NAME. It gives the line's start and end.
const FORMS = [
  ["timeout", "setTimeout(function NAME() {", "}, 0);"],
  ["timeout", "setTimeout(function NAME() {", "}, 2);"],
  ["timeout", "setTimeout(function NAME() {", "}, 1).unref().ref();"],
  ["interval", "let runsNAME = 0; const timerNAME = setInterval(function NAME() {", "if (++runsNAME === 2) clearInterval(timerNAME); }, 1);"],
  ["immediate", "setImmediate(function NAME() {", "});"],
  ["tick", "process.nextTick(function NAME() {", "});"],
  ["tick", "process.nextTick(function NAME() {", "}, 1, 2);"],
  ["microtask", "queueMicrotask(function NAME() {", "});"],
  ["promise", "Promise.resolve().then(function NAME() {", "});"],
  ["promise", "Promise.reject(0).catch(function NAME() {", "});"],
  ["promise", "Promise.reject(0).then(never, function NAME() {", "});"],
  ["promise", "Promise.resolve().catch(never).finally(function NAME() {", "});"],
  ["promise", "Promise.resolve().then(function NAME() {", "return Promise.resolve(); });"],
  ["promise", "Subclass.resolve().then(function NAME() {", "});"],
  ["promise", "Heir.reject(0).then(never).catch(function NAME() {", "});"],
  ["promise", "new Heir((resolve) => resolve(later())).finally(function NAME() {", "});"],
  ["promise", "(async function NAME() { await Subclass.resolve();", "})();"],
  ["promise", "(async function NAME() { await { then: (resolve) => resolve() };", "})();"],
  ["promise", "later().then(function NAME() {", "});"],
  ["promise", "(async function NAME() { await null;", "})();"],
  ["promise", "(async function NAME() { await Promise.resolve();", "})();"],
  ["promise", "(async function NAME() { await later();", "})();"],
  ["promise", "(async function NAME() { await new Promise((resolve) => resolve(later()));", "})();"],
  ["promise", "(async function NAME() { try { await Promise.reject(0); } catch { /* go on */ }", "})();"],
  ["", "clearTimeout(setTimeout(function NAME() {", "}, 0));"],
  ["", "clearImmediate(setImmediate(function NAME() {", "}));"],
];

const lines = [
  "const log = (...words) => process.stdout.write(words.join(' ') + '\\n');",
  "const never = () => log('never');",
  "const later = () => new Promise((resolve) => setImmediate(function settle() { log('immediate', 'settle', 3); resolve(); }));",
  "class Subclass extends Promise {}",
  "class Heir extends Subclass { constructor(start) { super(start); this.other = Promise.resolve(); } }",
  `let budget = ${wanted};`,
];
const ROOTS = 12;

/** @param {number} depth */
function addTask(depth) {
  const [kind, start, end] = FORMS[random(FORMS.length)];
  const name = `task${lines.length + 1}`;
  lines.push(`${start.replaceAll("NAME", name)} log('${kind}', '${name}', ${lines.length + 1}); budget--;`);
  for (let children = depth < 3 ? random(3) : 0; children > 0; children--) addTask(depth + 1);
  lines.push(end.replaceAll("NAME", name));
}

for (let root = 0; root < ROOTS; root++) {
  lines.push(`function root${root}() {`);
  addTask(0);
  lines.push("}");
}
lines.push(
  `function round() { ${Array.from({ length: ROOTS }, (_, root) => `root${root}();`).join(" ")}`,
  `  if (budget > 0) setImmediate(function again() { log('immediate', 'again', ${lines.length + 2}); round(); });`,
  "}",
  "round();",
);
console.log(lines.join("\n"));
