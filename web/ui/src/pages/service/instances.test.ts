import { expect, test } from "vitest";
import type { Instance } from "../../api/types";
import { countSlots, silentHosts } from "./instances";

const Status = [
  { Index: 0, State: "unknown", HostName: "h1" },
  { Index: 0, State: "waiting" },
  { Index: 1, State: "unknown", HostName: "h1" },
  { Index: 2, State: "started", HostName: "h2" },
] as Instance[];

test("a silent host is named once, and only for the picked instance", () => {
  expect(silentHosts([{ Status }])).toEqual(["h1"]);
  expect(silentHosts([{ Status }], 2)).toEqual([]);
});

test("a lost copy and its successor count as one", () => {
  expect(countSlots(Status)).toBe(3);
});
