import { expect, test } from "vitest";
import { splitAtMatches } from "./marks";

test("words and phrases are marked in any letter case, and absent words are not", () => {
  expect(splitAtMatches("Out of memory in worker", '"out of" work* -in')).toEqual(["", "Out of", " memory in ", "work", "er"]);
});

test("what was typed is never a pattern", () => {
  expect(splitAtMatches("a.b axb (c", "a.b (c")).toEqual(["", "a.b", " axb ", "(c", ""]);
  expect(splitAtMatches("text", '"" *')).toEqual(["text"]);
});
