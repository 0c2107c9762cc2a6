import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http, reply, useRead } from "../../api/client";
import { toBase64 } from "../../api/documents";
import type { Job, Schemas } from "../../api/types";
import { ChangeDialog } from "../../kit/Dialog";
import { Check, Field } from "../../kit/Field";
import { links } from "../../links";
import { FileInput, noFile } from "../../parts/FileInput";

const example = {
  name: "hello.yaml",
  text: `Name: hello
ImageID: busybox
Command: sh -c 'echo "task {{.InstanceID}} of {{.Instances}}"; sleep 5'
Count: 10
Parallelism: 3
Retries: 1
RAMCommitment: 16M
`,
};

/** The key as YAML or JSON has it. A false match only offers a choice that does nothing. */
const scheduleKey = /(^|[\s{,])["']?schedule["']?\s*:/i;

export function showSubmitted({ Job }: Schemas["Submitted"]): void {
  navigate(Job ? links.job(Job.ID) : links.schedules);
}

export function RunDialog(): ReactNode {
  const [file, setFile] = useState(noFile);
  const [app, setApp] = useState("");
  const [pool, setPool] = useState("");
  const [once, setOnce] = useState(false);
  const apps = useRead("get", "/services").data?.filter((service) => !service.ParentServiceID) ?? [];
  const pools = useRead("get", "/pools").data ?? [];
  const recurs = scheduleKey.test(file.text);
  const run = (): Promise<Schemas["Submitted"]> =>
    reply(
      http.POST("/jobs", {
        body: { File: { Name: file.name, Content: toBase64(file.text) }, App: app, PoolID: pool, Once: recurs && once },
      }),
    );
  return (
    <ChangeDialog wide title="Run a job" action={recurs && !once ? "Schedule" : "Run"} run={run} then={showSubmitted}>
      <FileInput label="Job file" file={file} example={example} onChange={setFile} />
      <div className="fields">
        <Field label="Application" hint="The job shares its imports, volumes and context.">
          <select value={app} onChange={(event) => setApp(event.target.value)}>
            <option value="">As the file says, or none</option>
            {apps.map(({ ID, Path }) => (
              <option key={ID} value={ID}>
                {Path}
              </option>
            ))}
          </select>
        </Field>
        {pools.length > 1 && (
          <Field label="Pool">
            <select value={pool} onChange={(event) => setPool(event.target.value)}>
              <option value="">The application's, or the default</option>
              {pools.map(({ ID }) => (
                <option key={ID}>{ID}</option>
              ))}
            </select>
          </Field>
        )}
      </div>
      {recurs && (
        <Check checked={once} onChange={setOnce}>
          Run it once, now. Otherwise its schedule is added, or replaces the one of its name.
        </Check>
      )}
    </ChangeDialog>
  );
}

const stopEffects: Record<Job["Kind"], string> = {
  tasks: "Its running tasks are stopped, and no more begin.",
  work: "Its workers are told to stop their shares.",
  load: "No more requests are sent. What was measured is kept.",
};

export function StopJobDialog({ job }: { job: Job }): ReactNode {
  return (
    <ChangeDialog
      danger
      title={`Stop ${job.Path}?`}
      action="Stop"
      done={`Stopping ${job.Name}`}
      run={() => http.POST("/jobs/{id}/stop", { params: { path: { id: job.ID } } })}
    >
      <p>
        {job.State === "queued" ? "It leaves the queue." : stopEffects[job.Kind]} A stopped job cannot be resumed.
        {job.ScheduleID && " Its schedule goes on."}
      </p>
    </ChangeDialog>
  );
}
