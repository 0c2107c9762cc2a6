import { Search } from "lucide-react";
import { cloneElement, useId, type ReactElement, type ReactNode } from "react";
import "./controls.css";

/** Labels the one input, select or textarea inside it. */
export function Field(props: {
  label: string;
  hint?: ReactNode;
  children: ReactElement<{ id?: string; "aria-describedby"?: string }>;
}): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{props.label}</label>
      {cloneElement(props.children, { id, "aria-describedby": props.hint ? `${id}-hint` : undefined })}
      {props.hint && (
        <p id={`${id}-hint`} className="muted small">
          {props.hint}
        </p>
      )}
    </div>
  );
}

export function Check(props: { checked: boolean; onChange: (checked: boolean) => void; children: ReactNode }): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" checked={props.checked} onChange={(event) => props.onChange(event.target.checked)} />
      <span>{props.children}</span>
    </label>
  );
}

/** The page's filter, which the / key reaches. */
export function SearchBox(props: { label: string; value: string; onChange: (value: string) => void }): ReactNode {
  return (
    <label className="search-box">
      <Search />
      <input
        type="search"
        aria-label={props.label}
        placeholder={props.label}
        value={props.value}
        onChange={(event) => props.onChange(event.target.value)}
      />
    </label>
  );
}
