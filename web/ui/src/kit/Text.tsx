import { Check, Copy } from "lucide-react";
import { useCallback, useState, useSyncExternalStore, type ReactNode } from "react";
import { capitalized, duration, moment } from "../format";
import { Button } from "./Button";

/** A master's message, in which backticks mark a command. */
export function Prose({ text }: { text: string }): ReactNode {
  return (
    <span className="prose wrap">
      {text.split(/`([^`]+)`/).map((part, i) => (i % 2 === 1 ? <code key={i}>{part}</code> : part))}
    </span>
  );
}

/** A command or a secret, to be copied. */
export function Command({ text }: { text: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  const copy = (): void =>
    void navigator.clipboard.writeText(text).then(
      () => setCopied(true),
      () => setCopied(false),
    );
  return (
    <div className="command">
      <code>{text}</code>
      <Button
        kind="quiet"
        small
        icon={copied ? Check : Copy}
        title={copied ? "Copied" : "Copy"}
        onClick={copy}
        onBlur={() => setCopied(false)}
      />
    </div>
  );
}

const tickMillis = 5000;

/** The time, for a view that is to be drawn again every so often. */
export function useNow(everyMillis: number): number {
  const onTick = useCallback(
    (listener: () => void) => {
      const timer = setInterval(listener, everyMillis);
      return () => clearInterval(timer);
    },
    [everyMillis],
  );
  useSyncExternalStore(onTick, () => Math.floor(Date.now() / everyMillis));
  return Date.now();
}

/** "5 min ago" or "in 2 d", with the exact time on hover. */
export function Ago({ at }: { at?: string }): ReactNode {
  const now = useNow(tickMillis);
  if (!at) return <Absent />;
  const date = new Date(at);
  const past = now - date.getTime();
  const text = Math.abs(past) < tickMillis ? "just now" : past > 0 ? `${duration(past)} ago` : `in ${duration(-past)}`;
  return (
    <time className="nowrap" dateTime={at} title={moment(date)}>
      {text}
    </time>
  );
}

/** Stands for a value that there is none of. */
export function Absent(): ReactNode {
  return <span className="muted">–</span>;
}

export function Sentences({ texts }: { texts: string[] }): ReactNode {
  return (
    <ul className="sentences">
      {texts.map((text) => (
        <li key={text}>
          <Prose text={capitalized(text)} />
        </li>
      ))}
    </ul>
  );
}
