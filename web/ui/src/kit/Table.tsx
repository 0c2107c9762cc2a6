import { ArrowDown, ArrowUp } from "lucide-react";
import { useState, type ReactNode } from "react";
import { byName, count } from "../format";
import { Button } from "./Button";
import "./table.css";

export interface Column<T> {
  /** Empty for a column of actions. */
  title: string;
  cell: (row: T) => ReactNode;
  /** Makes the column sortable. */
  sortBy?: (row: T) => string | number;
  align?: "right";
  width?: string;
}

interface TableProps<T> {
  label: string;
  rows: T[];
  rowKey: (row: T) => string;
  columns: (Column<T> | false)[];
  /** Stands in place of a table with no rows. */
  empty?: ReactNode;
  /** Picks out the row that a link led to. */
  marked?: (row: T) => boolean;
}

const pageRows = 50;

function sorted<T>(rows: T[], sortBy: (row: T) => string | number, direction: number): T[] {
  return rows.toSorted((a, b) => {
    const [x, y] = [sortBy(a), sortBy(b)];
    return direction * (typeof x === "number" && typeof y === "number" ? x - y : byName(String(x), String(y)));
  });
}

/** Draws its first rows, and more when asked, so that a long list costs no more than a short one. On a phone each row is a card. */
export function Table<T>({ label, rows, rowKey, columns: offered, empty, marked }: TableProps<T>): ReactNode {
  const [shown, setShown] = useState(pageRows);
  const [order, setOrder] = useState<{ title: string; direction: number }>();
  if (rows.length === 0) return empty;
  const columns = offered.filter((column) => column !== false);
  const sortBy = columns.find((column) => column.title === order?.title)?.sortBy;
  const ordered = order && sortBy ? sorted(rows, sortBy, order.direction) : rows;

  function heading({ title, sortBy, align, width }: Column<T>): ReactNode {
    const direction = order?.title === title ? order.direction : 0;
    return (
      <th
        key={title}
        scope="col"
        data-align={align}
        style={{ width }}
        aria-sort={direction ? (direction > 0 ? "ascending" : "descending") : undefined}
      >
        {sortBy ? (
          <button type="button" onClick={() => setOrder({ title, direction: direction > 0 ? -1 : 1 })}>
            {title}
            {direction !== 0 && (direction > 0 ? <ArrowUp /> : <ArrowDown />)}
          </button>
        ) : (
          title || <span className="unseen">Actions</span>
        )}
      </th>
    );
  }

  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {ordered
            .filter((row, i) => i < shown || marked?.(row))
            .map((row) => (
              <tr key={rowKey(row)} data-marked={marked?.(row)}>
                {columns.map((column) => (
                  <td key={column.title} data-title={column.title} data-align={column.align}>
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
        </tbody>
      </table>
      <More shown={shown} total={rows.length} onMore={() => setShown(shown * 3)} />
    </div>
  );
}

/** Offers the rest of a long list. */
export function More({ shown, total, onMore }: { shown: number; total: number; onMore: () => void }): ReactNode {
  if (shown >= total) return null;
  return (
    <div className="more">
      <span className="muted small">
        {count(shown)} of {count(total)}
      </span>
      <Button small onClick={onMore}>
        Show more
      </Button>
    </div>
  );
}
