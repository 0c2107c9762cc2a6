import { useQuery } from "@tanstack/react-query";
import { useId, type ReactNode } from "react";
import type { Outcome } from "../api/types";
import { ChangeDialog } from "../kit/Dialog";
import { Loaded } from "../kit/States";
import { once } from "../kit/useChange";
import { OutcomeView } from "./OutcomeView";

interface PreviewProps {
  title: string;
  action: string;
  done: string;
  /** Is said if no instance would be touched. */
  nothing: string;
  /** With no steps there is nothing to confirm. */
  needsSteps?: boolean;
  call: (dryRun: boolean) => Promise<Outcome>;
  children: ReactNode;
}

/** Shows the dry run of a change, and then asks. */
export function PreviewDialog({ call, nothing, needsSteps, children, ...dialog }: PreviewProps): ReactNode {
  const preview = useQuery({ queryKey: [useId()], queryFn: () => call(true), ...once });
  const touches = Boolean(preview.data?.Steps?.length);
  return (
    <ChangeDialog {...dialog} wide danger={touches} disabled={!preview.data || (needsSteps && !touches)} run={() => call(false)}>
      <p>{children}</p>
      <Loaded read={preview}>{(outcome) => <OutcomeView outcome={outcome} nothing={nothing} />}</Loaded>
    </ChangeDialog>
  );
}
