import { X } from "lucide-react";
import { useEffect, useState, type ReactNode } from "react";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import { moment } from "../../format";
import { Button, Segments } from "../../kit/Button";
import { SearchBox } from "../../kit/Field";
import { useChoice, useParam } from "../../kit/useParam";
import { narrowings, ranges, type Narrowing } from "./filter";

const typingMillis = 250;
const maxSuggestions = 500;

/** A setting in the address that follows what is typed, once the typing pauses. */
function useTypedParam(name: string): [string, (value: string) => void] {
  const [value, set] = useParam(name);
  const [typed, setTyped] = useState(value);
  useEffect(() => setTyped(value), [value]);
  useEffect(() => {
    // An unclosed quote is a phrase that is still being typed.
    if (typed === value || (name === "text" && typed.split('"').length % 2 === 0)) return undefined;
    const timer = setTimeout(() => set(typed), typingMillis);
    return () => clearTimeout(timer);
  });
  return [typed, setTyped];
}

export function Filters(): ReactNode {
  const [text, setText] = useTypedParam("text");
  const [path, setPath] = useTypedParam("path");
  const [kind, setKind] = useChoice("kind", ["all", "event", "audit", "log"]);
  const [level, setLevel] = useParam("level");
  const [range, setRange] = useParam("range");
  const [since] = useParam("since");
  const [until] = useParam("until");
  const [suggests, setSuggests] = useState(false);
  const services = useRead("get", "/services", {}, { enabled: suggests }).data ?? [];
  const kinds: [typeof kind, string][] = [
    ["all", "All"],
    ["event", "Events"],
    ["audit", "Changes"],
    ["log", "Logs"],
  ];
  const mayAudit = useMay("operator");
  const shownRange = range || (since || until ? "between" : "all");
  return (
    <div className="filters" role="search">
      <div className="row">
        <SearchBox label='Words, "a phrase", -absent or start*' value={text} onChange={setText} />
        <Segments label="Kind" value={kind} onChange={setKind} choices={kinds.filter(([name]) => name !== "audit" || mayAudit)} />
      </div>
      <div className="row">
        <input
          aria-label="Service"
          placeholder="Any service"
          list="service-paths"
          value={path}
          onFocus={() => setSuggests(true)}
          onChange={(event) => setPath(event.target.value)}
        />
        <datalist id="service-paths">
          {services
            .filter((service) => service.Path.includes(path))
            .slice(0, maxSuggestions)
            .map((service) => (
              <option key={service.ID} value={service.Path} />
            ))}
        </datalist>
        {kind !== "log" && (
          <select aria-label="Level" value={level} onChange={(event) => setLevel(event.target.value)}>
            <option value="">Any level</option>
            <option value="warning">Warnings and errors</option>
            <option value="error">Errors</option>
          </select>
        )}
        <select aria-label="Time" value={shownRange} onChange={(event) => setRange(event.target.value)}>
          <option value="all">Any time</option>
          {ranges.map(([name, label]) => (
            <option key={name} value={name}>
              {label}
            </option>
          ))}
          <option value="between">Between…</option>
        </select>
        {shownRange === "between" && (
          <>
            <Moment name="since" label="From" />
            <Moment name="until" label="Until" />
          </>
        )}
        {(["service", "instance", "host", "pool", "user", "type", "file"] as const).map((name) => (
          <Chip key={name} name={name} />
        ))}
      </div>
    </div>
  );
}

/** Is typed in local time, and kept in UTC so that a link means the same anywhere. */
function Moment({ name, label }: { name: string; label: string }): ReactNode {
  const [value, set] = useParam(name);
  const local = value ? moment(new Date(value)).replace(" ", "T") : "";
  return (
    <input
      type="datetime-local"
      step={1}
      aria-label={label}
      defaultValue={local}
      onChange={({ target }) => set(Date.parse(target.value) > 0 ? new Date(target.value).toISOString() : "")}
    />
  );
}

function Chip({ name }: { name: Narrowing }): ReactNode {
  const [value, set] = useParam(name);
  const hosts = useRead("get", "/hosts", {}, { enabled: name === "host" && value !== "" }).data;
  if (value === "") return null;
  return (
    <span className="chip">
      <span className="wrap">
        {narrowings[name]}: <strong>{hosts?.find((host) => host.ID === value)?.Name ?? value}</strong>
      </span>
      <Button small kind="quiet" icon={X} title={`Any ${name}`} onClick={() => set("")} />
    </span>
  );
}
