import { keepPreviousData } from "@tanstack/react-query";
import { History, ScrollText, SearchX } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { useRead } from "../../api/client";
import type { JobDetail } from "../../api/types";
import { capitalized, count, matches } from "../../format";
import { LinkButton } from "../../kit/Button";
import { SearchBox } from "../../kit/Field";
import { Card } from "../../kit/Page";
import { Empty, Loaded, Notice, Outdated, Warnings } from "../../kit/States";
import { once } from "../../kit/useChange";
import { useParam } from "../../kit/useParam";
import { links } from "../../links";
import { usePickedIndex } from "../service/instances";
import { LogView } from "../service/logs/LogView";
import { linesOf } from "./output";

const mostLines = 1000;
const liveMillis = 2000;
const restingMillis = 30_000;

/** Output reaches the history a little after it is written. */
function mayGrow(job: JobDetail): boolean {
  return !job.EndedAt || Date.now() - Date.parse(job.EndedAt) < restingMillis;
}

/** The output is read from the history, as a task's container is gone once it ends. */
export function JobOutput({ job }: { job: JobDetail }): ReactNode {
  const [typedIndex, setIndex] = useParam("instance");
  const [text, setText] = useParam("q");
  const index = usePickedIndex();
  const name = job.Kind === "tasks" ? "task" : "worker";
  const read = useRead(
    "get",
    "/history",
    { params: { query: { kind: ["log"], service: [job.ID], index, limit: mostLines } } },
    { ...once, placeholderData: keepPreviousData, refetchInterval: () => (mayGrow(job) ? liveMillis : restingMillis) },
  );
  const lines = useMemo(() => linesOf(read.data?.Records ?? [], name), [read.data, name]);
  const empty =
    lines.length > 0 ? (
      <Empty icon={SearchX} title="No line matches" />
    ) : (
      <Empty icon={ScrollText} title={index === undefined ? "No output" : `No output from ${name} ${index}`}>
        Lines appear here a few seconds after they are written, for as long as the history keeps them.
      </Empty>
    );
  return (
    <>
      <div className="row log-tools">
        <input
          type="number"
          className="task-picker"
          aria-label={capitalized(name)}
          placeholder={`All ${name}s`}
          min={0}
          max={job.Count && job.Count - 1}
          value={typedIndex}
          onChange={(event) => setIndex(event.target.value)}
        />
        <SearchBox label="Filter lines" value={text} onChange={setText} />
        <LinkButton icon={History} href={links.history({ kind: "log", service: job.ID, instance: index, text })}>
          Search history
        </LinkButton>
      </div>
      <Outdated read={read} />
      <Warnings warnings={read.data?.Warnings} />
      {lines.length >= mostLines && (
        <Notice tone="idle">{`These are the last ${count(mostLines)} lines. The history has the earlier ones.`}</Notice>
      )}
      <Card flush>
        <Loaded read={read}>
          {() => <LogView key={index} lines={lines} wanted={(line) => matches(text, line.text)} named empty={empty} />}
        </Loaded>
      </Card>
    </>
  );
}
