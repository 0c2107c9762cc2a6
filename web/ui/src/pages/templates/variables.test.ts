import { expect, test } from "vitest";
import { usesVariables, variablesOf } from "./variables";

test("only a Compose file that names a variable asks for them", () => {
  expect(usesVariables("name: a\nservices:\n  web: {image: 'web:${TAG}'}")).toBe(true);
  expect(usesVariables('{"services": {"web": {"image": "web:$TAG"}}}')).toBe(true);
  expect(usesVariables("services:\n  web: {command: echo $$HOME}")).toBe(false);
  expect(usesVariables("Services:\n  - Command: echo $HOME")).toBe(false);
});

test("variables are read as in a .env file", () => {
  const typed = "# the shop\nTAG=1.2 # newest\n\nexport URL=a=b#c\nWORDS='two # words' # quoted\nEMPTY=\n";
  expect(variablesOf(typed)).toEqual({ TAG: "1.2", URL: "a=b#c", WORDS: "two # words", EMPTY: "" });
  expect(() => variablesOf("A=1\nB: 2")).toThrow("line 2");
});
