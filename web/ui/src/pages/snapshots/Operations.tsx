import type { ReactNode } from "react";
import { http, useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Schemas } from "../../api/types";
import { bytes, capitalized } from "../../format";
import { Button } from "../../kit/Button";
import { Card } from "../../kit/Page";
import { Badge, type Tone } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Ago, Prose } from "../../kit/Text";
import { useChange } from "../../kit/useChange";

type Operation = Schemas["Operation"];

const tones: Record<Operation["State"], Tone> = { queued: "idle", running: "busy", succeeded: "good", failed: "bad" };
const maxEnded = 8;

function detailsOf(operation: Operation): string {
  const { Step, Done, Total, Waiting } = operation.Progress ?? {};
  if (operation.EndedAt) return [operation.Error, ...(operation.Warnings ?? [])].filter(Boolean).join("; ");
  if (operation.Behind) return "waits for its turn";
  return [Step, Total && `${bytes(Done)} of ${bytes(Total)}`, Waiting].filter(Boolean).join(": ");
}

/** Long work on data: that which is under way, or the latest that has ended. With none it draws nothing. */
export function Operations({ appID, part }: { appID?: string; part: "open" | "ended" }): ReactNode {
  const may = useMay("operator");
  const { mutate } = useChange();
  const all = (useRead("get", "/operations").data ?? []).filter(
    (operation) => (!appID || operation.AppID === appID) && !operation.EndedAt === (part === "open"),
  );
  const operations = part === "open" ? all : all.slice(-maxEnded).reverse();
  if (operations.length === 0) return null;
  const title = part === "open" ? "Under way" : "Latest work";
  const cancel = ({ ID: id }: Operation): void =>
    mutate({ run: () => http.POST("/operations/{id}/cancel", { params: { path: { id } } }), done: "It is being undone" });
  return (
    <Card title={title} flush>
      <Table
        label={title}
        rows={operations}
        rowKey={(operation) => operation.ID}
        columns={[
          {
            title: "Work",
            cell: (operation) => (
              <span className="wrap">
                <strong>{capitalized(operation.Kind)}</strong> of {operation.App}
              </span>
            ),
          },
          { title: "State", cell: (operation) => <Badge tone={tones[operation.State]}>{operation.State}</Badge> },
          { title: "Details", width: "45%", cell: (operation) => detailsOf(operation) && <Prose text={detailsOf(operation)} /> },
          {
            title: part === "open" ? "Asked" : "Ended",
            cell: (operation) => <Ago at={operation.EndedAt ?? operation.AskedAt} />,
          },
          may &&
            part === "open" && {
              title: "",
              cell: (operation) => (
                <Button small disabled={operation.Canceled} onClick={() => cancel(operation)}>
                  Cancel
                </Button>
              ),
            },
        ]}
      />
    </Card>
  );
}
