// An edit of a service in the making: its settings as YAML, and its config files apart.
import { parse, stringify } from "yaml";
import type { Schemas } from "../../../api/types";

type Service = Schemas["Service"];
export type Files = Record<string, Schemas["ConfigFile"]>;

export interface Draft {
  /** The service as it was when the edit began, or was last merged. */
  base: Service;
  text: string;
  files: Files;
}

// Version 1.1 also quotes words such as "on", which some readers take for booleans.
const toYAML = (value: unknown): string => stringify(value, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });

/** What is left to edit as text. */
function settingsOf(service: Service): object {
  const {
    ID,
    ParentServiceID,
    DeploymentID,
    DesiredState,
    CurrentState,
    CreatedAt,
    UpdatedAt,
    ImagePin,
    ConfigFiles,
    Name,
    Startup,
    Instances,
    ...rest
  } = service;
  return { Name, Startup, Instances, ...rest };
}

export function draftOf(service: Service): Draft {
  return { base: service, text: toYAML(settingsOf(service)), files: service.ConfigFiles ?? {} };
}

const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

export function isChanged(draft: Draft): boolean {
  return !same(draft, draftOf(draft.base));
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Throws, with the line, unless the text is a mapping. */
export function parseSettings(text: string): Record<string, unknown> {
  const settings: unknown = parse(text, { logLevel: "error" });
  if (!isMapping(settings)) throw new Error("the definition must be lines of the form `Key: value`");
  if ("ConfigFiles" in settings) throw new Error("take `ConfigFiles` out of the definition, and use the list of files instead");
  return settings;
}

/** The document to send. The user's text comes first, so that the master's errors name its lines. */
export function documentOf({ base, text, files }: Draft, now: Service): string {
  const rest = { ConfigFiles: files, DesiredState: now.DesiredState, UpdatedAt: base.UpdatedAt };
  return `${text.trimStart().startsWith("{") ? toYAML(parseSettings(text)) : text}${text.endsWith("\n") ? "" : "\n"}${toYAML(rest)}`;
}

function mergeValues(base: unknown, mine: unknown, theirs: unknown, key: string, clashes: string[]): unknown {
  if (same(mine, base)) return theirs;
  if (same(theirs, base) || same(theirs, mine)) return mine;
  if (!isMapping(mine) || !isMapping(theirs)) {
    clashes.push(key);
    return mine;
  }
  const merged = Object.keys({ ...mine, ...theirs }).map((name) => [
    name,
    mergeValues(isMapping(base) ? base[name] : undefined, mine[name], theirs[name], key ? `${key}.${name}` : name, clashes),
  ]);
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
}

/** Carries a draft over to a service that was changed meanwhile. Where both changed a key, the draft wins and the key is named. */
export function merge(draft: Draft, now: Service): { draft: Draft; clashes: string[] } {
  const clashes: string[] = [];
  const settings = mergeValues(settingsOf(draft.base), parseSettings(draft.text), settingsOf(now), "", clashes);
  const files = mergeValues(draft.base.ConfigFiles ?? {}, draft.files, now.ConfigFiles ?? {}, "ConfigFiles", clashes) as Files;
  return { draft: { base: now, text: toYAML(settings), files }, clashes };
}
