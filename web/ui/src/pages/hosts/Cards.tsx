import { Ban, LogOut, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { http, reply } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Host, Schemas } from "../../api/types";
import { bytes } from "../../format";
import { useDialog } from "../../kit/Dialog";
import { Menu } from "../../kit/Menu";
import { Card } from "../../kit/Page";
import { Badge, Meter, type Tone } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent } from "../../kit/Text";
import { useChange } from "../../kit/useChange";
import { links } from "../../links";
import { percentOfCard, wholeCard } from "../../parts/gpus";
import { PreviewDialog } from "../../parts/PreviewDialog";

type GPU = Schemas["Card"];

function standingOf(card: GPU): [Tone, string] {
  if (card.Missing) return ["bad", "missing"];
  if (card.State) return [card.State === "draining" && card.Instances > 0 ? "busy" : "warn", card.State];
  return ["good", "in service"];
}

function Actions({ host, card }: { host: Host; card: GPU }): ReactNode {
  const open = useDialog();
  const { mutate } = useChange();
  const params = { path: { id: host.ID, card: card.ID } };
  const drain = (
    <PreviewDialog
      title={`Drain ${card.ID} of ${host.Name}?`}
      action="Drain"
      done={`Draining ${card.ID}`}
      nothing="It has no instance to move."
      call={(DryRun) => reply(http.POST("/hosts/{id}/cards/{card}/drain", { params, body: { DryRun } }))}
    >
      It takes no new instances, and those that it has are stopped and run on other cards. Enable ends that.
    </PreviewDialog>
  );
  const disable = {
    run: () => http.POST("/hosts/{id}/cards/{card}/disable", { params }),
    done: `${card.ID} takes no new instances`,
  };
  const enable = { run: () => http.POST("/hosts/{id}/cards/{card}/enable", { params }), done: `Enabled ${card.ID}` };
  return (
    <Menu
      small
      label={`Actions on ${card.ID}`}
      items={[
        !card.Missing && card.State !== "draining" && { label: "Drain", icon: LogOut, run: () => open(drain) },
        !card.Missing && !card.State && { label: "Disable", icon: Ban, run: () => mutate(disable) },
        !!card.State && { label: "Enable", icon: Undo2, run: () => mutate(enable) },
      ]}
    />
  );
}

function Committed({ card }: { card: GPU }): ReactNode {
  const { Milli = 0, Memory = 0 } = card.Committed;
  return (
    <div className="load">
      <Meter part="committed" amount={Milli} of={wholeCard} figure={percentOfCard(Milli)} label="of its time" />
      {!!card.Memory && (
        <Meter part="committed" amount={Memory} of={card.Memory} figure={bytes(Memory)} label={`of ${bytes(card.Memory)}`} />
      )}
    </div>
  );
}

function Users({ card }: { card: GPU }): ReactNode {
  if (!card.Users) return <Absent />;
  return card.Users.map(({ ServiceID, Path, Index }, i) => (
    <p key={i} className="wrap">
      {Path ? <Link href={links.service(ServiceID, undefined, Index)}>{`${Path}/${Index}`}</Link> : "a removed service"}
    </p>
  ));
}

/** A host's GPUs, if it has any. */
export function Cards({ host }: { host: Host }): ReactNode {
  const mayOperate = useMay("operator");
  if (!host.Cards) return null;
  return (
    <Card title="GPUs" flush>
      <Table
        label="GPUs"
        rows={host.Cards}
        rowKey={(card) => card.ID}
        columns={[
          {
            title: "Card",
            cell: (card) => (
              <div className="wrap">
                <strong>{card.ID}</strong>
                <p className="muted small">{[card.Vendor, card.Model].filter(Boolean).join(" · ")}</p>
              </div>
            ),
          },
          { title: "State", cell: (card) => <Badge tone={standingOf(card)[0]}>{standingOf(card)[1]}</Badge> },
          { title: "NUMA node", align: "right", cell: (card) => (card.NUMA < 0 || card.Missing ? <Absent /> : card.NUMA) },
          { title: "Used by", cell: (card) => <Users card={card} /> },
          { title: "Committed", width: "36%", cell: (card) => <Committed card={card} /> },
          mayOperate && { title: "", cell: (card) => <Actions host={host} card={card} /> },
        ]}
      />
    </Card>
  );
}
