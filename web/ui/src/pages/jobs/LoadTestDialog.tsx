import { Zap } from "lucide-react";
import { useState, type ChangeEvent, type ReactNode } from "react";
import { http, reply, useRead } from "../../api/client";
import { toBase64 } from "../../api/documents";
import { useMay } from "../../api/rights";
import type { Schemas, ServiceSummary } from "../../api/types";
import { plural } from "../../format";
import { Button } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Check, Field } from "../../kit/Field";
import { Notice } from "../../kit/States";
import { showSubmitted } from "./JobDialogs";
import "./jobs.css";

/** Is there only for a service that has a TCP export. */
export function LoadTestButton({ service }: { service: ServiceSummary }): ReactNode {
  const open = useDialog();
  const enabled = useMay("operator");
  const endpoints = useRead("get", "/services/{id}", { params: { path: { id: service.ID } } }, { enabled }).data?.Endpoints ?? [];
  const names = endpoints.filter((each) => each.Purpose === "export" && each.Protocol !== "udp").map((each) => each.Name);
  if (!enabled || names.length === 0) return null;
  return (
    <Button icon={Zap} onClick={() => open(<LoadTestDialog service={service} endpoints={names} />)}>
      Load test
    </Button>
  );
}

const blank = {
  rate: "50",
  seconds: "30",
  method: "GET",
  path: "/",
  thresholds: "",
  headers: "",
  body: "",
  timeout: "",
  capacity: "",
  workers: "",
  kill: "",
  killAt: "",
};

function itemsOf(text: string, separator: string): string[] {
  return text
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
}

function LoadTestDialog({ service, endpoints }: { service: ServiceSummary; endpoints: string[] }): ReactNode {
  const [form, setForm] = useState({ ...blank, endpoint: endpoints[0] ?? "" });
  const [tls, setTLS] = useState(false);
  const bind = (name: keyof typeof form): { value: string; onChange: (event: ChangeEvent<{ value: string }>) => void } => ({
    value: form[name],
    onChange: (event) => setForm({ ...form, [name]: event.target.value }),
  });
  const [rate, seconds, kill] = [Number(form.rate), Number(form.seconds), Number(form.kill)];
  const killAt = form.killAt === "" ? Math.floor(seconds / 2) : Number(form.killAt);
  const body: Schemas["LoadTestRun"] = {
    Service: service.ID,
    Endpoint: form.endpoint,
    Rate: rate,
    DurationSeconds: seconds,
    Thresholds: itemsOf(form.thresholds, ","),
    Capacity: Number(form.capacity),
    MaxWorkers: Number(form.workers),
    Kill: kill,
    KillAtSeconds: kill > 0 ? killAt : 0,
    Request: {
      Method: form.method,
      Path: form.path,
      Headers: itemsOf(form.headers, "\n"),
      Body: toBase64(form.body),
      TimeoutSeconds: Number(form.timeout),
      TLS: tls,
    },
  };
  return (
    <ChangeDialog
      title={`Load test ${service.Path}`}
      action={kill > 0 ? "Start and kill" : "Start"}
      danger={kill > 0}
      run={() => reply(http.POST("/loadtests", { body }))}
      then={showSubmitted}
    >
      <div className="fields narrow">
        <Field label="Requests a second">
          <input type="number" required min={1} {...bind("rate")} />
        </Field>
        <Field label="Seconds">
          <input type="number" required min={1} {...bind("seconds")} />
        </Field>
        {endpoints.length > 1 && (
          <Field label="Endpoint">
            <select {...bind("endpoint")}>
              {endpoints.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </Field>
        )}
      </div>
      <div className="request-line">
        <Field label="Method">
          <select {...bind("method")}>
            {["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].map((method) => (
              <option key={method}>{method}</option>
            ))}
          </select>
        </Field>
        <Field label="Path">
          <input autoCapitalize="off" spellCheck={false} {...bind("path")} />
        </Field>
      </div>
      <Field label="Thresholds" hint="The test fails unless all are met, such as: p99<200ms, success>=99.9%">
        <input autoCapitalize="off" spellCheck={false} {...bind("thresholds")} />
      </Field>
      <details className="more-fields">
        <summary>Headers, body and workers</summary>
        <div className="stack">
          <Field label="Headers" hint="One Name: value a line.">
            <textarea className="mono" rows={2} spellCheck={false} {...bind("headers")} />
          </Field>
          <Field label="Body">
            <textarea className="mono" rows={2} spellCheck={false} {...bind("body")} />
          </Field>
          <Check checked={tls} onChange={setTLS}>
            Speak HTTPS, without verifying the certificate
          </Check>
          <div className="fields narrow">
            <Field label="Timeout in seconds">
              <input type="number" min={0} step="any" placeholder="30" {...bind("timeout")} />
            </Field>
            <Field label="Rate per worker">
              <input type="number" min={1} placeholder="1000" {...bind("capacity")} />
            </Field>
            <Field label="Most workers">
              <input type="number" min={1} placeholder="10" {...bind("workers")} />
            </Field>
          </div>
        </div>
      </details>
      <details className="more-fields">
        <summary>Kill instances meanwhile</summary>
        <div className="fields narrow">
          <Field label="Instances to kill">
            <input type="number" min={0} placeholder="0" {...bind("kill")} />
          </Field>
          <Field label="At second">
            <input type="number" min={0} placeholder={String(killAt)} {...bind("killAt")} />
          </Field>
        </div>
      </details>
      <Notice tone={kill > 0 ? "warn" : "idle"}>
        This sends {plural(rate * seconds, "request")} to the running service
        {kill > 0 && `, and kills ${plural(kill, "instance")} of it after ${plural(killAt, "second")}`}.
      </Notice>
    </ChangeDialog>
  );
}
