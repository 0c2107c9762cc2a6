import { X } from "lucide-react";
import { createContext, useContext, useId, useLayoutEffect, useRef, useState, type FormEvent, type ReactNode } from "react";
import { Button } from "./Button";
import { Field } from "./Field";
import { Failure } from "./States";
import { useChange, type Change } from "./useChange";
import "./overlays.css";

const DialogContext = createContext<(dialog: ReactNode) => void>(() => undefined);

/** Opens a Dialog or a ChangeDialog in place of any other. Null closes it. */
export function useDialog(): (dialog: ReactNode) => void {
  return useContext(DialogContext);
}

/** Holds the open dialog apart from the page, whose rows may go while it is open. */
export function Dialogs({ children }: { children: ReactNode }): ReactNode {
  const [dialog, setDialog] = useState<ReactNode>(null);
  return (
    <DialogContext value={setDialog}>
      {children}
      {dialog}
    </DialogContext>
  );
}

/** A modal box, which keeps the focus inside it and gives it back. */
export function Modal({
  children,
  ...rest
}: {
  className: string;
  "aria-label"?: string;
  "aria-labelledby"?: string;
  children: ReactNode;
}): ReactNode {
  const open = useDialog();
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, select, textarea")?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} onCancel={(event) => event.target === event.currentTarget && open(null)} {...rest}>
      {children}
    </dialog>
  );
}

interface DialogProps {
  title: string;
  wide?: boolean;
  children: ReactNode;
}

export function Dialog({
  title,
  wide,
  footer,
  onSubmit,
  children,
}: DialogProps & { footer?: ReactNode; onSubmit?: () => void }): ReactNode {
  const open = useDialog();
  const id = useId();
  function submit(event: FormEvent): void {
    event.preventDefault();
    onSubmit?.();
  }
  return (
    <Modal className={wide ? "dialog wide" : "dialog"} aria-labelledby={id}>
      <form onSubmit={submit}>
        <header>
          <h2 id={id} className="wrap">
            {title}
          </h2>
          <Button kind="quiet" small icon={X} title="Close" onClick={() => open(null)} />
        </header>
        <div className="stack">{children}</div>
        <footer>{footer ?? <Button onClick={() => open(null)}>Done</Button>}</footer>
      </form>
    </Modal>
  );
}

interface ChangeDialogProps<T> extends DialogProps, Change {
  run: () => Promise<T>;
  /** The verb on the button. */
  action: string;
  /** For an act that destroys or interrupts something, which the children must name. */
  danger?: boolean;
  /** For an act that cannot be undone: the name that the user must type. */
  typeToConfirm?: string;
  disabled?: boolean;
  /** Runs after the dialog has closed, and may open another. */
  then?: (result: T) => void;
}

/** Asks before it makes a change, and stays open with the reason if that fails. */
export function ChangeDialog<T>({
  action,
  danger,
  typeToConfirm,
  disabled,
  run,
  done,
  then,
  children,
  ...dialog
}: ChangeDialogProps<T>): ReactNode {
  const open = useDialog();
  const change = useChange("inline");
  const [typed, setTyped] = useState("");
  const ready = !disabled && (typeToConfirm === undefined || typed === typeToConfirm);
  function submit(): void {
    if (!ready || change.isPending) return;
    change.mutate(
      { run, done },
      {
        onSuccess: (result) => {
          open(null);
          then?.(result as T);
        },
      },
    );
  }
  const footer = (
    <>
      <Button onClick={() => open(null)}>Cancel</Button>
      <Button type="submit" kind={danger ? "danger" : "primary"} busy={change.isPending} disabled={!ready}>
        {action}
      </Button>
    </>
  );
  return (
    <Dialog {...dialog} footer={footer} onSubmit={submit}>
      {children}
      {typeToConfirm !== undefined && (
        <Field label={`Type ${typeToConfirm} to confirm`}>
          <input
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
            autoComplete="off"
            autoCapitalize="off"
            spellCheck={false}
          />
        </Field>
      )}
      <Failure error={change.error} />
    </Dialog>
  );
}
