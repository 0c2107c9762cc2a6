import { Plug, SquareTerminal, Unplug } from "lucide-react";
import { useState, type ReactNode } from "react";
import type { Schemas } from "../../../api/types";
import { capitalized } from "../../../format";
import { Button } from "../../../kit/Button";
import { Card } from "../../../kit/Page";
import { Empty, Notice } from "../../../kit/States";
import { Badge } from "../../../kit/Status";
import { InstancePicker } from "../InstancePicker";
import { takesCommands, usePickedIndex, type LiveService } from "../instances";
import { Screen, type Phase } from "./Screen";
import "./terminal.css";

export default function TerminalTab({ service }: { service: LiveService }): ReactNode {
  const picked = usePickedIndex();
  const [command, setCommand] = useState<Schemas["Exec"]>();
  const [phase, setPhase] = useState<Phase>();
  const running = (service.Status ?? []).filter(takesCommands);
  const target = running.find((instance) => instance.Index === (picked ?? instance.Index));

  function run(next: Schemas["Exec"]): void {
    setCommand(next);
    setPhase({ live: true, tone: "busy", label: "connecting" });
  }

  function disconnect(): void {
    setCommand(undefined);
    setPhase({ live: false, tone: "idle", label: "disconnected" });
  }

  return (
    <>
      <div className="row">
        <InstancePicker instances={running} none="First that runs" disabled={phase?.live} />
        {phase?.live ? (
          <Button icon={Unplug} onClick={disconnect}>
            Disconnect
          </Button>
        ) : (
          <>
            <Button kind="primary" icon={Plug} disabled={!target} onClick={() => run({ Mode: "attach", Index: target?.Index })}>
              Connect
            </Button>
            <Button icon={SquareTerminal} onClick={() => run({ Mode: "shell" })}>
              Separate shell
            </Button>
          </>
        )}
        <span role="status">{phase && <Badge tone={phase.tone}>{phase.label}</Badge>}</span>
        {phase?.live && (
          <span className="muted small wrap">
            {command?.Mode === "shell" ? "A separate shell" : `In ${service.Name}/${command?.Index}`}. Leaving this tab ends it.{" "}
            <kbd>Shift</kbd> <kbd>Tab</kbd> moves the focus out.
          </span>
        )}
      </div>
      {phase?.message && <Notice tone={phase.tone}>{capitalized(phase.message)}</Notice>}
      <Card flush>
        {phase ? (
          <Screen id={service.ID} command={command} report={setPhase} />
        ) : (
          <Empty
            icon={SquareTerminal}
            title={target ? `Open a shell in ${service.Name}/${target.Index}` : "There is no running instance to connect to"}
          >
            A separate shell has the service’s files, variables and volumes, and needs no running instance. Each opening goes into
            the audit record.
          </Empty>
        )}
      </Card>
    </>
  );
}
