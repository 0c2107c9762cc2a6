import { expect, test } from "vitest";
import { labelChange } from "./labels";

test("labels that were not typed are removed", () => {
  expect(labelChange({ Labels: { rack: "a", disk: "ssd" } }, " rack=b\nzone=1 ")).toEqual({ rack: "b", disk: null, zone: "1" });
});

test("a label with no value is refused by name", () => {
  expect(() => labelChange({}, "rack=a ssd")).toThrow('"ssd" must be KEY=VALUE');
});
