import { CalendarClock, Pause, Play, SearchX, StepForward, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { http, reply, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { capitalized, matches, moment } from "../../format";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { SearchBox } from "../../kit/Field";
import { Menu } from "../../kit/Menu";
import { Card } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Badge } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Ago, Command, Prose } from "../../kit/Text";
import { useChange } from "../../kit/useChange";
import { useParam } from "../../kit/useParam";
import { links } from "../../links";
import { NameInApp } from "./JobList";
import { JobBadge } from "./JobProgress";
import { describeWork } from "./standing";

type Schedule = Schemas["Schedule"];

export function Schedules(): ReactNode {
  const [text, setText] = useParam("q");
  const mayChange = useMay("operator");
  const read = useRead("get", "/schedules");
  return (
    <>
      <div className="row">
        <SearchBox label="Filter schedules" value={text} onChange={setText} />
      </div>
      <Card flush>
        <Loaded read={read}>
          {(schedules) => (
            <Table
              label="Schedules"
              rows={schedules.filter((each) => matches(text, each.Path))}
              rowKey={(each) => each.ID}
              empty={
                schedules.length > 0 ? (
                  <Empty icon={SearchX} title="No schedule matches" />
                ) : (
                  <Empty icon={CalendarClock} title="No schedules" next={<Command text="serviced job run FILE" />}>
                    Run a job whose file has a line such as <code className="nowrap">Schedule: "0 3 * * *"</code>, and a{" "}
                    <code>TimeZone</code> if that is not in UTC.
                  </Empty>
                )
              }
              columns={[
                {
                  title: "Schedule",
                  sortBy: (each) => each.Job.Name,
                  cell: ({ ID, Job, Path }) => (
                    <NameInApp href={links.jobs({ schedule: ID })} name={Job.Name} path={Path} note={describeWork(Job)} />
                  ),
                },
                {
                  title: "When",
                  cell: (each) => (
                    <>
                      <code className="wrap">{each.Schedule}</code> <span className="muted small">{each.TimeZone}</span>
                      <p className="muted small nowrap">
                        Overlap: {each.Overlap} · Missed: {each.Missed}
                      </p>
                    </>
                  ),
                },
                {
                  title: "Next tick",
                  sortBy: (each) => (each.NextTick ? Date.parse(each.NextTick) : Number.MAX_SAFE_INTEGER),
                  cell: (each) => <NextTick schedule={each} />,
                },
                { title: "Last job", width: "26%", cell: (each) => <LastJob schedule={each} /> },
                mayChange && { title: "", cell: (each) => <Actions schedule={each} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}

function NextTick({ schedule: { Paused, NextTick } }: { schedule: Schedule }): ReactNode {
  if (Paused) return <Badge tone="idle">paused</Badge>;
  return (
    <>
      <Ago at={NextTick} />
      {NextTick && <p className="muted small nowrap">{moment(new Date(NextTick))}, your time</p>}
    </>
  );
}

function LastJob({ schedule: { LastJob, Note, Waiting } }: { schedule: Schedule }): ReactNode {
  const note = Note ?? (Waiting && "a tick waits for the earlier job to end");
  return (
    <>
      {LastJob ? (
        <Link className="row" href={links.job(LastJob.ID)}>
          <JobBadge job={LastJob} /> <Ago at={LastJob.SubmittedAt} />
        </Link>
      ) : (
        <Absent />
      )}
      {note && (
        <p className="toned small" data-tone="warn">
          <Prose text={capitalized(note)} />
        </p>
      )}
    </>
  );
}

function Actions({ schedule }: { schedule: Schedule }): ReactNode {
  const open = useDialog();
  const change = useChange();
  const params = { path: { id: schedule.ID } };
  const name = schedule.Job.Name;
  const trigger = (
    <ChangeDialog
      title={`Run ${schedule.Path} now?`}
      action="Run"
      run={() => reply(http.POST("/schedules/{id}/trigger", { params }))}
      then={({ IDs }) => IDs?.[0] && navigate(links.job(IDs[0]))}
    >
      <p>This makes one job of {describeWork(schedule.Job)}. The schedule's ticks stay as they are.</p>
    </ChangeDialog>
  );
  const remove = (
    <ChangeDialog
      danger
      title={`Remove the schedule ${schedule.Path}?`}
      action="Remove"
      done={`Removed the schedule ${name}`}
      run={() => http.DELETE("/schedules/{id}", { params })}
    >
      <p>It makes no more jobs, and only its file can bring it back. Those of its jobs that have not ended go on.</p>
    </ChangeDialog>
  );
  const pause = (): void => change.mutate({ run: () => http.POST("/schedules/{id}/pause", { params }), done: `Paused ${name}` });
  const resume = (): void =>
    change.mutate({ run: () => http.POST("/schedules/{id}/resume", { params }), done: `Resumed ${name}` });
  return (
    <Menu
      small
      label={`Actions for ${schedule.Path}`}
      items={[
        { label: "Run now", icon: StepForward, run: () => open(trigger) },
        schedule.Paused ? { label: "Resume", icon: Play, run: resume } : { label: "Pause", icon: Pause, run: pause },
        { label: "Remove", icon: Trash2, danger: true, run: () => open(remove) },
      ]}
    />
  );
}
