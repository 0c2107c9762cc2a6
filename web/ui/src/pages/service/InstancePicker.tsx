import type { ReactNode } from "react";
import type { Instance } from "../../api/types";
import { useParam } from "../../kit/useParam";
import { usePickedIndex } from "./instances";

const mostOptions = 100;

/** Sets the instance in the address. `none` names the choice of no one instance. */
export function InstancePicker({
  instances,
  none,
  disabled,
}: {
  instances: Instance[];
  none: string;
  disabled?: boolean;
}): ReactNode {
  const [text, setText] = useParam("instance");
  const picked = usePickedIndex();
  const common = { "aria-label": "Instance", className: "instance-picker", disabled };
  if (instances.length > mostOptions) {
    return (
      <input
        {...common}
        type="number"
        min={0}
        placeholder="Instance number"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
    );
  }
  const labels = new Map(
    instances.map(({ Index, HostName }) => [Index, HostName ? `Instance ${Index} on ${HostName}` : `Instance ${Index}`]),
  );
  if (picked !== undefined && !labels.has(picked)) labels.set(picked, `Instance ${picked}, not running`);
  return (
    <select {...common} value={picked ?? ""} onChange={(event) => setText(event.target.value)}>
      <option value="">{none}</option>
      {[...labels].map(([index, label]) => (
        <option key={index} value={index}>
          {label}
        </option>
      ))}
    </select>
  );
}
