// Run from the top of the repository, so that it reaches the page and the examples too.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", "subprojects/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" } },
  { files: ["tools/page/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tools/examples/**", "tests/scripts/**", "tests/bench/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  // The agent's files are joined into one function, so tsc checks the names that they share.
  { files: ["tools/runtimes/**"], languageOptions: { sourceType: "script" }, rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] } },
  { files: ["tests/page/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
