import { useQueryClient } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import { lazy, type ReactNode } from "react";
import { useRead } from "../../../api/client";
import { useMay } from "../../../api/rights";
import { Button } from "../../../kit/Button";
import { Loaded } from "../../../kit/States";
import { useChoice } from "../../../kit/useParam";
import { Summary } from "./Summary";
import "./config.css";

const Editor = lazy(() => import("./Editor"));

export function ConfigurationTab({ id, path }: { id: string; path: string }): ReactNode {
  const read = useRead("get", "/services/{id}", { params: { path: { id } } });
  const [mode, setMode] = useChoice("mode", ["read", "edit"]);
  const hasDraft = useQueryClient().getQueryData(["draft", id]) !== undefined;
  const mayChange = useMay("operator");
  return (
    <Loaded read={read}>
      {(service) =>
        mayChange && mode === "edit" ? (
          <Editor service={service} path={path} close={() => setMode("read")} />
        ) : (
          <Summary
            service={service}
            actions={
              mayChange && (
                <Button small kind={hasDraft ? "primary" : undefined} icon={Pencil} onClick={() => setMode("edit")}>
                  {hasDraft ? "Continue the draft" : "Edit"}
                </Button>
              )
            }
          />
        )
      }
    </Loaded>
  );
}
