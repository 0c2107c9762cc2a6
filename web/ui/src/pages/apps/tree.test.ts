import { expect, test } from "vitest";
import type { ServiceSummary } from "../../api/types";
import { isUnwell, standingOf } from "./standing";
import { growTrees, lineTo, rowsOf } from "./tree";

function service(ID: string, ParentServiceID: string, more: Partial<ServiceSummary> = {}): ServiceSummary {
  const fixed = { DeploymentID: "prod", PoolID: "default", ImageID: "", Launch: "auto", Request: {}, DesiredState: 1 } as const;
  return { ...fixed, ID, ParentServiceID, Name: ID, Path: ID, Instances: 0, CurrentState: "started", Tally: {}, ...more };
}

const trees = growTrees([
  service("shop", ""),
  service("back", "shop"),
  service("db", "back", { Instances: 1, Tally: { Failing: 1 }, Used: { Millicores: 5, Memory: 10 } }),
  service("web", "shop", { Instances: 2, Tally: { Healthy: 2 }, Used: { Millicores: 1, Memory: 2 } }),
  service("stray", "unseen"),
]);

test("health and use roll up to every ancestor", () => {
  expect(trees.map((tree) => tree.service.ID)).toEqual(["shop", "stray"]);
  expect(trees[0]).toMatchObject({ tally: { Healthy: 2, Failing: 1 }, used: { Millicores: 6, Memory: 12 } });
  expect(lineTo(trees, "db").map((branch) => standingOf(branch).label)).toEqual(["degraded", "failing", "failing"]);
});

test("a filter keeps the ancestors of what it finds, and folding hides descendants", () => {
  const names = (...rest: [Parameters<typeof rowsOf>[1], Parameters<typeof rowsOf>[2]]): string[] =>
    rowsOf(trees, ...rest).map((row) => row.branch.service.ID);
  expect(names(isUnwell, () => true)).toEqual(["shop", "back", "db"]);
  expect(
    names(
      () => true,
      (branch) => branch.service.ID !== "back",
    ),
  ).toEqual(["shop", "back", "web", "stray"]);
});

test.each<[Partial<ServiceSummary>, string]>([
  [{ CurrentState: "stopped" }, "partly running"],
  [{ CurrentState: "stopped", Launch: "manual" }, "running"],
  [{ Workers: { Capacity: 1, Max: 1 }, Instances: 0, CurrentState: "stopped" }, "running"],
  [{ Tally: { Changing: 1 } }, "starting"],
  [{ CurrentState: "updating" }, "updating"],
  [{ CurrentState: "pending_start", Tally: { Waiting: 1 } }, "waiting"],
  [{ CurrentState: "emergency_stopped", HeldBack: "the disk is full" }, "emergency stop"],
])("beside a service that runs, %o makes its application %s", (other, label) => {
  const apps = growTrees([
    service("app", ""),
    service("a", "app", { Instances: 1 }),
    service("b", "app", { Instances: 1, ...other }),
  ]);
  expect(apps.map((app) => standingOf(app).label)).toEqual([label]);
});

test.each<[Partial<ServiceSummary>, string]>([
  [{}, "idle"],
  [{ Instances: 1, Tally: { Healthy: 1 } }, "running"],
  [{ DesiredState: 0, CurrentState: "stopped" }, "stopped"],
])("a worker group with %o is %s", (more, label) => {
  const groups = growTrees([service("group", "", { Workers: { Capacity: 1, Max: 1 }, ...more })]);
  expect(groups.map((group) => standingOf(group).label)).toEqual([label]);
});
