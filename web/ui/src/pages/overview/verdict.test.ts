import { expect, test } from "vitest";
import type { Problem } from "../../api/types";
import { verdictOn } from "./verdict";

const problem = (Level: Problem["Level"]): Problem => ({ Level, Subject: "host a", Message: "is silent" });

test("the worst news is the verdict", () => {
  expect(verdictOn({ Problems: [problem("warning"), problem("error")], Instances: { Waiting: 2 } })).toEqual([
    "bad",
    "1 problem needs attention",
  ]);
  expect(verdictOn({ Problems: [problem("warning")], Instances: { Waiting: 2 } })).toEqual(["warn", "2 instances are waiting"]);
  expect(verdictOn({ Problems: [problem("warning")], Instances: { Changing: 1 } })).toEqual(["warn", "Running, with 1 warning"]);
});

test("all is well only if no instance fails, even one that no problem names", () => {
  expect(verdictOn({ Problems: [], Instances: { Healthy: 3, Failing: 1 } })).toEqual(["bad", "1 instance is failing"]);
  expect(verdictOn({ Problems: [], Instances: { Healthy: 3 } })).toEqual(["good", "All is well"]);
});
