import type { ReactNode } from "react";
import type { JobDetail, Schemas } from "../../api/types";
import { byName, bytes, count, digits, latency, percent, plural } from "../../format";
import { Card, Facts } from "../../kit/Page";
import { Notice } from "../../kit/States";
import { Badge, type Tone } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent } from "../../kit/Text";
import { LoadCharts } from "./LoadCharts";
import { hasEnded } from "./standing";

type Measurements = Schemas["Measurements"];

/** What a job's workers measured, so far or in all. */
export function LoadReport({ job }: { job: JobDetail }): ReactNode {
  const { Measured: measured } = job;
  const shortfall = job.Shortfall && <Notice tone="warn">{job.Shortfall}</Notice>;
  if (!measured?.Requests) {
    return (
      <>
        {shortfall}
        <Thresholds job={job} />
      </>
    );
  }
  return (
    <>
      {shortfall}
      <Figures job={job} measured={measured} />
      <Thresholds job={job} />
      <Card>
        <div className="stack service-facts">
          <LoadCharts job={job} measured={measured} />
          {measured.Latency.Max > 0 && (
            <Facts
              facts={(["Min", "Mean", "P50", "P90", "P95", "P99", "Max"] as const).map((name) => [
                name.replace("P", "p"),
                latency(measured.Latency[name]),
              ])}
            />
          )}
        </div>
      </Card>
      <div className="columns">
        <Counts title="Status codes" column="Status" total={measured.Requests} rows={codesOf(measured)} />
        <Counts
          title="Errors"
          column="Error"
          total={measured.Requests}
          rows={(measured.Errors ?? []).map(({ Text, Count }) => [Text, Count])}
        />
      </div>
    </>
  );
}

function Figure(props: { title: string; figure: string; of?: string; tone?: Tone; children: ReactNode }): ReactNode {
  return (
    <div className="card tile" role="group" aria-label={props.title}>
      <span className="muted">{props.title}</span>
      <p>
        <strong className="number toned" data-tone={props.tone}>
          {props.figure}
        </strong>{" "}
        <span className="muted">{props.of}</span>
      </p>
      <span className="muted small">{props.children}</span>
    </div>
  );
}

function Figures({ job, measured }: { job: JobDetail; measured: Measurements }): ReactNode {
  const asked = job.Kind === "load" ? job.Amount : undefined;
  const failed = measured.Requests - measured.Successes;
  return (
    <div className="tiles">
      <Figure
        title="Rate"
        figure={`${digits(measured.Rate)}/s`}
        of={asked ? `of ${count(asked)} asked` : undefined}
        tone={job.Shortfall ? "warn" : undefined}
      >
        {plural(measured.Requests, "request")} in {digits(measured.Seconds)} s
      </Figure>
      <Figure title="Success" figure={percent(measured.Success)} tone={failed > 0 ? "bad" : undefined}>
        {failed > 0 ? count(failed) : "None"} failed
      </Figure>
      {measured.Latency.Max > 0 && (
        <Figure title="Latency" figure={latency(measured.Latency.P99)} of="at p99">
          Half took {latency(measured.Latency.P50)} or less
        </Figure>
      )}
      <Figure title="Bytes" figure={bytes(measured.BytesIn)} of="received">
        {bytes(measured.BytesOut)} sent
      </Figure>
    </div>
  );
}

function Thresholds({ job }: { job: JobDetail }): ReactNode {
  if (!job.Thresholds?.length) return null;
  const ended = hasEnded(job);
  const verdicts = job.Measured || ended ? job.Verdicts : undefined;
  const rows = job.Thresholds.map((threshold, i) => ({ i, threshold, verdict: verdicts?.[i] }));
  function outcome(verdict?: Schemas["Verdict"]): ReactNode {
    if (!verdict) return <Absent />;
    if (verdict.Met) return <Badge tone="good">{ended ? "met" : "met so far"}</Badge>;
    return <Badge tone={ended ? "bad" : "warn"}>{ended ? "not met" : "not met so far"}</Badge>;
  }
  return (
    <Card flush>
      <Table
        label="Thresholds"
        rows={rows}
        rowKey={(row) => String(row.i)}
        columns={[
          { title: "Threshold", cell: (row) => <code className="wrap">{row.threshold}</code> },
          { title: "Measured", cell: (row) => row.verdict?.Measured ?? <Absent /> },
          { title: "Verdict", cell: (row) => outcome(row.verdict) },
        ]}
      />
    </Card>
  );
}

/** A request that got no reply has no status. */
function codesOf({ Codes = {}, Requests }: Measurements): [string, number][] {
  const rows = Object.entries(Codes).sort(([a], [b]) => byName(a, b));
  const rest = rows.reduce((left, [, requests]) => left - requests, Requests);
  return rows.length > 0 && rest > 0 ? [...rows, ["No status", rest]] : rows;
}

function Counts({
  title,
  column,
  rows,
  total,
}: {
  title: string;
  column: string;
  rows: [string, number][];
  total: number;
}): ReactNode {
  if (rows.length === 0) return null;
  return (
    <Card title={title} flush>
      <Table
        label={title}
        rows={rows}
        rowKey={([text]) => text}
        columns={[
          { title: column, cell: ([text]) => <span className="wrap">{text}</span> },
          { title: "Requests", align: "right", cell: ([, requests]) => count(requests) },
          { title: "Of all", align: "right", cell: ([, requests]) => percent(requests / total) },
        ]}
      />
    </Card>
  );
}
