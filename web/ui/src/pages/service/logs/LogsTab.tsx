import { History, ScrollText, SearchX } from "lucide-react";
import { useEffect, useState, type ReactNode } from "react";
import { count, matches, plural } from "../../../format";
import { LinkButton, Segments } from "../../../kit/Button";
import { SearchBox } from "../../../kit/Field";
import { Card } from "../../../kit/Page";
import { Empty, Notice } from "../../../kit/States";
import { useChoice, useParam } from "../../../kit/useParam";
import { links } from "../../../links";
import { servicesOf } from "../../apps/tree";
import { InstancePicker } from "../InstancePicker";
import { hasOutput, silentHosts, usePickedIndex, type LiveBranch } from "../instances";
import { Follower, mostLines, type Output } from "./Follower";
import { LogView } from "./LogView";
import { runOf, type Line, type Run } from "./read";

const mostRuns = 12;

function runsOf(branch: LiveBranch, picked?: number): Run[] {
  return (picked === undefined ? servicesOf(branch) : [branch.service]).flatMap((service) =>
    (service.Status ?? [])
      .filter((each) => hasOutput(each) && each.Index === (picked ?? each.Index))
      .map((each) => runOf(service, each)),
  );
}

function useOutput(runs: Run[]): Output {
  const [output, setOutput] = useState<Output>({ lines: [], failures: [] });
  const [follower] = useState(() => new Follower(setOutput));
  useEffect(() => follower.follow(runs), [follower, runs]);
  useEffect(() => () => follower.follow([]), [follower]);
  return output;
}

export function LogsTab({ branch }: { branch: LiveBranch }): ReactNode {
  const picked = usePickedIndex();
  const [text, setText] = useParam("q");
  const [stream, setStream] = useChoice("stream", ["both", "stdout", "stderr"]);
  const runs = runsOf(branch, picked);
  const silent = silentHosts(picked === undefined ? servicesOf(branch) : [branch.service], picked);
  const wanted = (line: Line): boolean =>
    (stream === "both" || line.stderr === (stream === "stderr")) && (!text || matches(text, line.text, line.source));
  return (
    <>
      <div className="row log-tools">
        {branch.children.length === 0 && <InstancePicker instances={branch.service.Status ?? []} none="All instances" />}
        <SearchBox label="Filter lines" value={text} onChange={setText} />
        <Segments
          label="Stream"
          value={stream}
          onChange={setStream}
          choices={[
            ["both", "Both"],
            ["stdout", "stdout"],
            ["stderr", "stderr"],
          ]}
        />
        <LinkButton icon={History} href={links.history({ kind: "log", path: branch.service.Path, instance: picked, text })}>
          Search history
        </LinkButton>
      </div>
      {runs.length > mostRuns && (
        <Notice tone="idle">{`This follows the first ${mostRuns} of ${count(runs.length)} instances. Pick one, or search the history, which has the lines of all.`}</Notice>
      )}
      {silent.length > 0 && (
        <Notice tone="warn">{`No new lines come from ${silent.length > 1 ? plural(silent.length, "silent host") : `the silent host ${silent[0]}`}. The history has those that were sent before.`}</Notice>
      )}
      <Followed key={picked} runs={runs.slice(0, mostRuns)} wanted={wanted} named={picked === undefined} />
    </>
  );
}

function Followed({ runs, wanted, named }: { runs: Run[]; wanted: (line: Line) => boolean; named: boolean }): ReactNode {
  const { lines, failures } = useOutput(runs);
  const empty =
    lines.length > 0 ? (
      <Empty icon={SearchX} title="No line matches">
        The filter looks at the lines read here, at most {count(mostLines)}. The history has earlier ones.
      </Empty>
    ) : (
      <Empty icon={ScrollText} title={runs.length > 0 ? "No output yet" : "No instance can be followed"}>
        Lines appear here as they are written. The history has those of earlier runs.
      </Empty>
    );
  return (
    <>
      {failures.length > 0 && (
        <Notice tone="warn">{`Some output cannot be read, and is being tried again.\n${failures.slice(0, 3).join("\n")}`}</Notice>
      )}
      <Card flush>
        <LogView lines={lines} wanted={wanted} named={named} empty={empty} />
      </Card>
    </>
  );
}
