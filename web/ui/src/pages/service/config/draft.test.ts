import { expect, test } from "vitest";
import { parse } from "yaml";
import type { Schemas } from "../../../api/types";
import { documentOf, draftOf, isChanged, merge, parseSettings } from "./draft";

const base: Schemas["Service"] = {
  ...{ ID: "1", ParentServiceID: "", DeploymentID: "prod", PoolID: "default", Name: "web", Startup: "serve", DesiredState: 1 },
  ...{
    Instances: 2,
    InstanceLimits: { Min: 0, Max: 0, Default: 0 },
    CreatedAt: "2026-01-01T00:00:00Z",
    UpdatedAt: "2026-01-02T00:00:00.5Z",
  },
  Context: { debug: "on", port: "0080" },
  ConfigFiles: { "/a": { Filename: "/a", Content: "  one\n\ttwo \n\n" } },
};

test("an untouched draft gives the service back, with its version", () => {
  const draft = draftOf(base);
  expect(isChanged(draft)).toBe(false);
  expect(base).toMatchObject(parse(documentOf(draft, base)) as object);
  expect(parse(documentOf(draft, base))).toMatchObject({
    UpdatedAt: base.UpdatedAt,
    ConfigFiles: base.ConfigFiles,
    Context: base.Context,
  });
});

test("a merge keeps both edits, and names the keys that both changed", () => {
  const mine = draftOf(base);
  mine.text = mine.text.replace("Startup: serve", "Startup: mine").replace('"0080"', "mine");
  const theirs = {
    ...base,
    Startup: "theirs",
    Instances: 5,
    Context: { debug: "off", port: "0080" },
    ConfigFiles: undefined,
    UpdatedAt: "2026-01-03T00:00:00Z",
  };
  const { draft, clashes } = merge(mine, theirs);
  expect(parseSettings(draft.text)).toMatchObject({ Startup: "mine", Instances: 5, Context: { debug: "off", port: "mine" } });
  expect([draft.files, draft.base, clashes]).toEqual([{}, theirs, ["Startup"]]);
});

test("text that is not a mapping is refused with its line", () => {
  expect(() => parseSettings("Name: a\nName: b\n")).toThrow(/line 2/);
  expect(() => parseSettings("words")).toThrow(/Key: value/);
});
