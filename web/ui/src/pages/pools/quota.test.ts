import { expect, test } from "vitest";
import { describeQuota, quotaOf, typedQuota } from "./quota";

test("a quota that is saved untouched stays as it was", () => {
  const quota = { Millicores: 1500, Memory: 700_000_001, MilliGPUs: 0, Instances: 12 };
  expect(quotaOf(typedQuota(quota))).toEqual(quota);
  expect(describeQuota(quota)).toBe("1.5 cores, 668 MiB, 12 instances");
});

test("a tiny bound stays a bound", () => {
  expect(quotaOf({ Millicores: "0.0001" })).toEqual({ Millicores: 1, Memory: 0, MilliGPUs: 0, Instances: 0 });
});
