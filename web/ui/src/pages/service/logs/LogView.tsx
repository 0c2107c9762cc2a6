import { ArrowDown } from "lucide-react";
import { useLayoutEffect, useRef, useState, type ReactNode, type UIEvent } from "react";
import { plural } from "../../../format";
import { Button } from "../../../kit/Button";
import { LogLine } from "./LogLine";
import type { Line } from "./read";

const pageLines = 400;
const nearEndPixels = 24;

interface LogViewProps {
  lines: Line[];
  wanted: (line: Line) => boolean;
  named: boolean;
  empty: ReactNode;
}

/** Keeps to the newest line. Scrolling up holds the lines still, until the end is reached again. */
export function LogView({ lines, wanted, named, empty }: LogViewProps): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const [held, setHeld] = useState<Line[]>();
  const [shown, setShown] = useState(pageLines);
  const found = (held ?? lines).filter(wanted);
  const newestHeld = held?.reduce((newest, line) => Math.max(newest, line.id), 0) ?? Infinity;
  const unseen = held ? lines.filter((line) => line.id > newestHeld && wanted(line)).length : 0;
  const widest = Math.max(0, ...new Set(found.map((line) => line.source.length)));

  useLayoutEffect(() => {
    if (!held) box.current?.scrollTo({ top: box.current.scrollHeight });
  });

  function resume(): void {
    setHeld(undefined);
    setShown(pageLines);
  }

  function scrolled({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: UIEvent): void {
    if (scrollHeight - scrollTop - clientHeight < nearEndPixels) resume();
    else setHeld(held ?? lines);
  }

  return (
    <div className="log-view">
      <div
        ref={box}
        className="log-lines"
        role="log"
        aria-label="Output"
        aria-live="off"
        tabIndex={0}
        onScroll={scrolled}
        style={{ ["--source" as string]: `${Math.min(widest, 24)}ch` }}
      >
        {found.length > shown && (
          <div className="more">
            <Button small onClick={() => setShown(shown + 2 * pageLines)}>
              Show earlier lines
            </Button>
          </div>
        )}
        {found.slice(-shown).map((line) => (
          <LogLine key={line.id} line={line} named={named} />
        ))}
        {found.length === 0 && empty}
      </div>
      {held && (
        <Button kind="primary" small icon={ArrowDown} onClick={resume}>
          {unseen > 0 ? `Paused: ${plural(unseen, "new line")}` : "Paused: follow again"}
        </Button>
      )}
    </div>
  );
}
