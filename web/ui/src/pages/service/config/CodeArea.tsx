import { useRef, type ReactNode } from "react";

/** A text area with line numbers, which errors refer to. */
export function CodeArea({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}): ReactNode {
  const gutter = useRef<HTMLPreElement>(null);
  // A text area turns every line's end into \n, which would change each line of a file that has \r\n.
  const withEnds = (text: string): string => (value.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text);
  return (
    <div className="code-area">
      <pre ref={gutter} aria-hidden>
        {value
          .split("\n")
          .map((_, i) => i + 1)
          .join("\n")}
      </pre>
      <textarea
        aria-label={label}
        value={value.replaceAll("\r\n", "\n")}
        wrap="off"
        spellCheck={false}
        autoCapitalize="off"
        autoCorrect="off"
        onChange={(event) => onChange(withEnds(event.target.value))}
        onScroll={(event) => gutter.current?.scrollTo({ top: event.currentTarget.scrollTop })}
      />
    </div>
  );
}
