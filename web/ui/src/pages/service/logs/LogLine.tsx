import { memo, type ReactNode } from "react";
import { clock, moment } from "../../../format";
import type { Line } from "./read";
import "./logs.css";

export const LogLine = memo(function LogLine({ line, named }: { line: Line; named?: boolean }): ReactNode {
  const at = new Date(Number(line.at / 1_000_000n));
  return (
    <div className="log-line mono" data-stderr={line.stderr} title={line.stderr ? "Standard error" : undefined}>
      <time title={moment(at)}>{clock(at)}</time>
      {named && (
        <span className="log-source" title={line.source}>
          {line.source}
        </span>
      )}
      {line.stderr && <span className="unseen">stderr</span>}
      <span className="log-text">
        {line.spans.map(({ text, colour, bold }, i) =>
          colour || bold ? (
            <span key={i} style={{ color: colour && `var(--${colour})`, fontWeight: bold ? 700 : undefined }}>
              {text}
            </span>
          ) : (
            text
          ),
        )}
      </span>
    </div>
  );
});
