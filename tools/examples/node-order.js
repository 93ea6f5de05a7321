// Look for: from the main script either line can come first, depending on whether the timer's 1 ms
// has passed when the loop starts. From an I/O callback the immediate always wins, because check
// comes straight after poll.
"use strict";
const fs = require("node:fs");

setTimeout(() => console.log("main script: timeout"), 0);
setImmediate(() => console.log("main script: immediate"));

fs.access(__filename, (error) => {
  if (error) throw error;
  setTimeout(() => console.log("I/O callback: timeout"), 0);
  setImmediate(() => console.log("I/O callback: immediate"));
});
