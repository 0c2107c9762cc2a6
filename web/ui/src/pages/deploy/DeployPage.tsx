import { useMutation } from "@tanstack/react-query";
import { ArrowRight, Lock } from "lucide-react";
import { useState, type FormEvent, type ReactNode } from "react";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { bytes, plural } from "../../format";
import { Button, Segments } from "../../kit/Button";
import { Field } from "../../kit/Field";
import { Card, Page } from "../../kit/Page";
import { Empty, Failure, Loaded, Notice } from "../../kit/States";
import { useParam } from "../../kit/useParam";
import { compile, noSource, SourceInput } from "../templates/SourceInput";
import type { Chosen, Order } from "./order";
import { PreviewStep } from "./PreviewStep";
import "./deploy.css";

const stepNames = ["What", "Where", "Preview"];

export function DeployPage(): ReactNode {
  const templates = useRead("get", "/templates");
  const [chosen, setChosen] = useState<Chosen>();
  const [order, setOrder] = useState<Order>();
  const step = order ? 2 : chosen ? 1 : 0;
  if (!useMay("operator")) {
    return (
      <Page title="Deploy">
        <Card flush>
          <Empty icon={Lock} title="A viewer cannot deploy">
            Ask an admin for the role operator.
          </Empty>
        </Card>
      </Page>
    );
  }
  return (
    <div className="wizard">
      <Page title="Deploy" about="Nothing changes until you have seen the preview.">
        <ol className="wizard-steps">
          {stepNames.map((name, i) => (
            <li key={name} aria-current={i === step ? "step" : undefined} data-done={i < step}>
              {name}
            </li>
          ))}
        </ol>
        {/* Earlier steps are only hidden, so that going back finds them as they were left. */}
        <div hidden={step !== 0}>
          <Loaded read={templates}>{(stored) => <WhatStep stored={stored} onNext={setChosen} />}</Loaded>
        </div>
        {chosen && (
          <div hidden={step !== 1}>
            <WhereStep chosen={chosen} onBack={() => setChosen(undefined)} onNext={setOrder} />
          </div>
        )}
        {order && <PreviewStep order={order} onBack={() => setOrder(undefined)} />}
      </Page>
    </div>
  );
}

function StepForm(props: { onBack?: () => void; onNext: () => void; busy?: boolean; children: ReactNode }): ReactNode {
  function submit(event: FormEvent): void {
    event.preventDefault();
    props.onNext();
  }
  return (
    <Card>
      <form className="stack" onSubmit={submit}>
        {props.children}
        <div className="row wizard-buttons">
          {props.onBack && <Button onClick={props.onBack}>Back</Button>}
          <Button type="submit" kind="primary" icon={ArrowRight} busy={props.busy}>
            Next
          </Button>
        </div>
      </form>
    </Card>
  );
}

function WhatStep({ stored, onNext }: { stored: Schemas["TemplateSummary"][]; onNext: (chosen: Chosen) => void }): ReactNode {
  const [wanted, setWanted] = useParam("template");
  const [source, setSource] = useState(noSource);
  const template = stored.find(({ ID }) => ID === wanted);
  const choose = useMutation({
    mutationFn: async (): Promise<Chosen> => {
      if (template) return { name: template.Name, from: { templateID: template.ID }, warnings: [] };
      const compiled = await compile(source);
      return { name: compiled.Name, from: { document: compiled.Template }, warnings: compiled.Warnings ?? [] };
    },
    onSuccess: (chosen) => onNext(chosen),
  });
  return (
    <StepForm onNext={() => choose.mutate()} busy={choose.isPending}>
      {stored[0] && (
        <div>
          <Segments
            label="Deploy from"
            value={template ? "stored" : "file"}
            onChange={(from) => setWanted(from === "file" ? "" : (stored[0]?.ID ?? ""))}
            choices={[
              ["file", "A file"],
              ["stored", "A stored template"],
            ]}
          />
        </div>
      )}
      {template ? (
        <Field label="Template" hint={template.Description}>
          <select value={template.ID} onChange={(event) => setWanted(event.target.value)}>
            {stored.map(({ ID, Name, Version }) => (
              <option key={ID} value={ID}>
                {Name} {Version}
              </option>
            ))}
          </select>
        </Field>
      ) : (
        <SourceInput source={source} onChange={setSource} />
      )}
      <Failure error={choose.error} />
    </StepForm>
  );
}

function WhereStep({
  chosen,
  onBack,
  onNext,
}: {
  chosen: Chosen;
  onBack: () => void;
  onNext: (order: Order) => void;
}): ReactNode {
  const pools = useRead("get", "/overview").data?.Pools ?? [];
  const services = useRead("get", "/services");
  const [deployment, setDeployment] = useState(chosen.name);
  const [picked, setPicked] = useState<string>();
  const existing = services.data?.find((service) => service.DeploymentID.toLowerCase() === deployment.toLowerCase());
  const pool = existing?.PoolID ?? picked ?? (pools.find(({ ID }) => ID === "default") ?? pools[0])?.ID ?? "default";
  return (
    <StepForm
      onBack={onBack}
      busy={services.isPending}
      onNext={() => onNext({ ...chosen, pool, deployment, exists: !!existing })}
    >
      <Field label="Deployment name" hint="It tells this copy from others, such as prod and staging.">
        <input value={deployment} onChange={(event) => setDeployment(event.target.value)} required autoFocus />
      </Field>
      {existing && (
        <Notice tone="busy">{`The deployment ${existing.DeploymentID} exists, so this updates it. The preview shows each difference.`}</Notice>
      )}
      <Field label="Pool">
        <select value={pool} disabled={!!existing} onChange={(event) => setPicked(event.target.value)}>
          {pools.map(({ ID, HostsUp, Capacity, Committed }) => (
            <option key={ID} value={ID}>
              {ID} ({plural(HostsUp, "host")}, {bytes(Math.max((Capacity.Memory ?? 0) - (Committed.Memory ?? 0), 0))} free)
            </option>
          ))}
        </select>
      </Field>
    </StepForm>
  );
}
