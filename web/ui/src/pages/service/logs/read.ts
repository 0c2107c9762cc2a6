import { ApiError, openStream } from "../../../api/client";
import type { Instance, Schemas } from "../../../api/types";
import { spansOf, type Span } from "./ansi";
import { longestLine, Splitter, type RawLine } from "./lines";

/** One run of an instance on one host. */
export interface Run {
  route: string;
  name: string;
}

export function runOf(service: { ID: string; Name: string }, instance: Instance): Run {
  const parts = [
    "services",
    service.ID,
    "instances",
    instance.Index,
    "hosts",
    instance.HostID ?? "",
    "runs",
    instance.Serial ?? 0,
    "logs",
  ];
  return { route: `/${parts.map(encodeURIComponent).join("/")}`, name: `${service.Name}/${instance.Index}` };
}

/** Hands over a run's last lines, and with `follow` those that come after. It throws if the output is cut off. */
export async function readRun(
  run: Run,
  options: { tail: number; follow: boolean; signal: AbortSignal },
  take: (lines: RawLine[]) => void,
): Promise<void> {
  const reader = (
    await openStream(`${run.route}?timestamps=true&tail=${options.tail}&follow=${options.follow}`, options.signal)
  ).getReader();
  const splitter = new Splitter();
  let rest = "";
  let last: Schemas["LogChunk"] = {};
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    const texts = (rest + next.value).split("\n");
    rest = texts.pop() ?? "";
    for (const text of texts.filter(Boolean)) {
      last = JSON.parse(text) as Schemas["LogChunk"];
      take(splitter.add(last));
    }
  }
  if (!last.End) throw new ApiError("unavailable", last.Error ?? "the connection broke");
  take(splitter.flush());
}

/** A line, ready to be drawn. */
export interface Line extends RawLine {
  id: number;
  source: string;
  spans: Span[];
}

export function lineOf(raw: RawLine, source: string, id: number): Line {
  const spans = spansOf(raw.text.slice(0, longestLine));
  if (raw.text.length > longestLine) spans.push({ text: " … (cut short)", colour: "muted" });
  return { ...raw, id, source, spans, text: spans.map((span) => span.text).join("") };
}

export function byTime(a: RawLine, b: RawLine): number {
  return Number(a.at - b.at);
}
