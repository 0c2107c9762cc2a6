import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { Link } from "wouter";
import "./controls.css";

interface Look {
  kind?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  small?: boolean;
}

/** One with only an icon needs a `title`, which is also its name. */
export function Button({
  kind,
  icon: Icon,
  small,
  busy,
  children,
  ...rest
}: Look & { busy?: boolean } & ComponentProps<"button">): ReactNode {
  return (
    <button
      type="button"
      className="button"
      data-kind={kind}
      data-small={small}
      data-bare={!children}
      aria-label={children ? undefined : rest.title}
      {...rest}
      disabled={rest.disabled || busy}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function LinkButton({ kind, icon: Icon, small, href, children }: Look & { href: string; children: ReactNode }): ReactNode {
  return (
    <Link href={href} className="button" data-kind={kind} data-small={small}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}

/** A few choices side by side, of which one holds. */
export function Segments<T extends string>(props: {
  label: string;
  value: T;
  choices: [T, string][];
  onChange: (value: T) => void;
}): ReactNode {
  return (
    <div className="segments" role="group" aria-label={props.label}>
      {props.choices.map(([value, label]) => (
        <button key={value} type="button" aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {label}
        </button>
      ))}
    </div>
  );
}
