import { diffLines } from "diff";
import { ArrowRight } from "lucide-react";
import { useState, type ReactNode } from "react";
import type { Difference, Outcome, Step } from "../api/types";
import { bytes } from "../format";
import { Notice, Warnings } from "../kit/States";
import { Badge, type Tone } from "../kit/Status";
import { More, Table } from "../kit/Table";
import { Prose } from "../kit/Text";
import "./parts.css";

const contextLines = 3;

interface Line {
  sign: "+" | "-" | " " | "…";
  text: string;
}

function linesOf(before: string, after: string): Line[] {
  const ended = (text: string): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);
  return diffLines(ended(before), ended(after)).flatMap((part): Line[] => {
    const lines = part.value
      .slice(0, -1)
      .split("\n")
      .map((text): Line => ({ sign: part.added ? "+" : part.removed ? "-" : " ", text }));
    if (part.added || part.removed || lines.length <= 2 * contextLines + 1) return lines;
    return [
      ...lines.slice(0, contextLines),
      { sign: "…", text: `${lines.length - 2 * contextLines} lines are the same` },
      ...lines.slice(-contextLines),
    ];
  });
}

/** What changes in some services' definitions, line by line. */
export function Differences({ differences }: { differences: Difference[] }): ReactNode {
  const [shown, setShown] = useState(30);
  return (
    <div className="differences" role="group" aria-label="Differences">
      {differences.slice(0, shown).map((difference, i) => (
        <section key={i}>
          <header className="wrap">
            <span className="muted">{difference.Service}</span>{" "}
            <strong className="mono">{difference.Key ?? `is ${difference.Change}`}</strong>
          </header>
          {linesOf(difference.Old ?? "", difference.New ?? "").map((line, j) => (
            <pre key={j} data-sign={line.sign}>
              {line.sign} {line.text}
            </pre>
          ))}
        </section>
      ))}
      <More shown={shown} total={differences.length} onMore={() => setShown(shown * 3)} />
    </div>
  );
}

const actionTones: Record<Step["Action"], Tone> = {
  start: "good",
  stop: "bad",
  replace: "busy",
  move: "busy",
  evict: "bad",
  wait: "warn",
};

function Route({ from, to }: { from?: string; to?: string }): ReactNode {
  return (
    <span className="row wrap">
      {from}
      {from && to && from !== to && <ArrowRight aria-label="to" />}
      {from !== to && to}
    </span>
  );
}

/** What the planner would do about each instance. */
export function Steps({ steps }: { steps: Step[] }): ReactNode {
  return (
    <div className="framed">
      <Table
        label="Steps"
        rows={steps}
        rowKey={(step) => `${step.Action} ${step.Path} ${step.Index} ${step.From}`}
        columns={[
          {
            title: "Instance",
            width: "32%",
            cell: (step) => (
              <span className="wrap">
                {step.Path}/{step.Index}
              </span>
            ),
          },
          { title: "Will", cell: (step) => <Badge tone={actionTones[step.Action]}>{step.Action}</Badge> },
          {
            title: "Where",
            cell: (step) => (
              <>
                {step.Action !== "wait" && <Route from={step.From} to={step.To} />}
                {step.Cards && <p className="muted small wrap">on {step.Cards.replaceAll(",", ", ")}</p>}
                {step.Reason && <Prose text={step.Reason} />}
              </>
            ),
          },
        ]}
      />
    </div>
  );
}

/** The answer to a dry run. `nothing` is said if no instance would be touched. */
export function OutcomeView({ outcome, nothing }: { outcome: Outcome; nothing: string }): ReactNode {
  const differences = (outcome.Apps ?? []).flatMap((app) => app.Differences ?? []);
  const steps = outcome.Steps ?? [];
  return (
    <>
      <Warnings warnings={outcome.Warnings} />
      {differences.length > 0 && <Differences differences={differences} />}
      {steps.length > 0 ? <Steps steps={steps} /> : <p className="muted">{nothing}</p>}
      {outcome.Volumes?.map((volume) => (
        <Notice key={`${volume.App} ${volume.Name}`} tone={volume.To ? "busy" : "warn"}>
          {`The volume ${volume.Name} of ${volume.App} (${bytes(volume.Size)}) ${volume.To ? `will move to ${volume.To}; its services stop for the last part of that.` : `stays on ${volume.From}: ${volume.Reason}`}`}
        </Notice>
      ))}
    </>
  );
}
