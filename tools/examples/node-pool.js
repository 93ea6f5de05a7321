// Look for: the file request takes microseconds to run, but is queued until a hash has finished,
// because four hashes hold all four workers. The fix: run this with UV_THREADPOOL_SIZE=5.
"use strict";
const crypto = require("node:crypto");
const fs = require("node:fs");

function startHashes() {
  for (let i = 1; i <= 4; i++) {
    crypto.pbkdf2("password", "salt", 300000, 64, "sha512", (error) => {
      if (error) throw error;
      console.log("a hash is done");
    });
  }
}

function checkFile() {
  fs.access(__filename, (error) => {
    if (error) throw error;
    console.log("the file request is done");
  });
}

startHashes();
checkFile();
