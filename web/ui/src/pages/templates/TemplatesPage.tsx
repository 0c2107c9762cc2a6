import { FileCode, Plus, Rocket, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { http, reply, useRead } from "../../api/client";
import { asFile, fromBase64 } from "../../api/documents";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { Button, LinkButton } from "../../kit/Button";
import { ChangeDialog, useDialog } from "../../kit/Dialog";
import { Card, Page } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { Tag } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent } from "../../kit/Text";
import { links } from "../../links";
import { compile, noSource, SourceInput } from "./SourceInput";

export function TemplatesPage({ id }: { id?: string }): ReactNode {
  return id ? <TemplatePage id={id} /> : <TemplateList />;
}

function TemplateList(): ReactNode {
  const open = useDialog();
  const [mayDeploy, mayStore] = [useMay("operator"), useMay("operator", "cluster")];
  const add = mayStore && (
    <Button icon={Plus} onClick={() => open(<AddDialog />)}>
      Add a template
    </Button>
  );
  const deploy = mayDeploy && (
    <LinkButton kind="primary" icon={Rocket} href={links.deploy()}>
      Deploy
    </LinkButton>
  );
  return (
    <Page
      title="Templates"
      about="A template describes an application, and can be deployed many times."
      actions={
        <>
          {add}
          {deploy}
        </>
      }
    >
      <Card flush>
        <Loaded read={useRead("get", "/templates")}>
          {(templates) => (
            <Table
              label="Templates"
              rows={templates}
              rowKey={(template) => template.ID}
              empty={
                <Empty icon={FileCode} title="No template is stored" next={add}>
                  Store one to deploy it again and again. A file can also be deployed without being stored.
                </Empty>
              }
              columns={[
                {
                  title: "Template",
                  sortBy: (template) => template.Name,
                  cell: (template) => (
                    <Link className="wrap" href={links.template(template.ID)}>
                      {template.Name}
                    </Link>
                  ),
                },
                { title: "Version", cell: (template) => <span className="wrap">{template.Version || <Absent />}</span> },
                { title: "Description", cell: (template) => <span className="muted wrap">{template.Description}</span> },
                mayDeploy && {
                  title: "",
                  cell: (template) => (
                    <LinkButton small icon={Rocket} href={links.deploy(template.ID)}>
                      Deploy
                    </LinkButton>
                  ),
                },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function AddDialog(): ReactNode {
  const [source, setSource] = useState(noSource);
  async function run(): Promise<unknown> {
    const { Template, Warnings = [] } = await compile(source);
    const result = await reply(
      http.POST("/templates", { params: { query: { name: source.name } }, ...asFile(fromBase64(Template.Content ?? "")) }),
    );
    return { Warnings: [...new Set([...Warnings, ...(result.Warnings ?? [])])] };
  }
  return (
    <ChangeDialog title="Add a template" action="Add" wide run={run} done="Added the template">
      <SourceInput source={source} onChange={setSource} />
    </ChangeDialog>
  );
}

interface Row {
  path: string;
  depth: number;
  service: Schemas["Definition"];
}

function rowsOf(services: Schemas["Definition"][] | null | undefined, above = "", depth = 0): Row[] {
  return (services ?? []).flatMap((service) => {
    const path = `${above}/${service.Name}`;
    return [{ path, depth, service }, ...rowsOf(service.Services, path, depth + 1)];
  });
}

function TemplatePage({ id }: { id: string }): ReactNode {
  const open = useDialog();
  const params = { path: { id } };
  const read = useRead("get", "/templates/{id}", { params });
  const name = read.data?.Name ?? "Template";
  const remove = (
    <ChangeDialog
      title={`Remove the template ${name}?`}
      action="Remove"
      danger
      done={`Removed ${name}`}
      run={() => http.DELETE("/templates/{id}", { params }).then(() => navigate(links.templates))}
    >
      <p>The stored template is deleted. Applications that were deployed from it run on.</p>
    </ChangeDialog>
  );
  const actions = (
    <>
      {useMay("operator", "cluster") && (
        <Button icon={Trash2} onClick={() => open(remove)}>
          Remove
        </Button>
      )}
      {useMay("operator") && (
        <LinkButton kind="primary" icon={Rocket} href={links.deploy(id)}>
          Deploy
        </LinkButton>
      )}
    </>
  );
  return (
    <Page
      title={name}
      trail={[["Templates", links.templates]]}
      badge={read.data?.Version && <Tag>{read.data.Version}</Tag>}
      about={read.data?.Description}
      actions={read.data && actions}
    >
      <Loaded read={read}>
        {(template) => (
          <Card title="Services" flush>
            <Table
              label="Services"
              rows={rowsOf(template.Services)}
              rowKey={(row) => row.path}
              columns={[
                {
                  title: "Service",
                  cell: ({ service, depth }) => (
                    <div className="wrap" style={{ paddingLeft: depth * 20 }}>
                      <strong>{service.Name}</strong>
                      <p className="muted small">{service.Description}</p>
                    </div>
                  ),
                },
                {
                  title: "Runs",
                  cell: ({ service }) =>
                    (service.ImageID || service.Command) && (
                      <div className="mono wrap">
                        {service.Command}
                        <p className="muted">{service.ImageID}</p>
                      </div>
                    ),
                },
                {
                  title: "Instances",
                  align: "right",
                  cell: ({ service }) =>
                    (service.ImageID || service.Command) &&
                    (service.EveryHost ? "one a host" : service.Instances?.Default || service.Instances?.Min || 0),
                },
                { title: "CPU cores", align: "right", cell: ({ service }) => service.CPUCommitment || undefined },
                { title: "Memory", align: "right", cell: ({ service }) => service.RAMCommitment || undefined },
              ]}
            />
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
