import { FileCog, FileText, GitMerge, Plus, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import type { Schemas } from "../../../api/types";
import { Button } from "../../../kit/Button";
import { ChangeDialog, Dialog, useDialog } from "../../../kit/Dialog";
import { Field } from "../../../kit/Field";
import { Card } from "../../../kit/Page";
import { Failure, Notice } from "../../../kit/States";
import { Dot } from "../../../kit/Status";
import { Ago } from "../../../kit/Text";
import { useParam } from "../../../kit/useParam";
import { CodeArea } from "./CodeArea";
import { documentOf, draftOf, isChanged, merge, parseSettings, type Draft, type Files } from "./draft";
import { ReviewDialog } from "./ReviewDialog";
import { useDraft } from "./useDraft";

export default function Editor({
  service,
  path,
  close,
}: {
  service: Schemas["Service"];
  path: string;
  close: () => void;
}): ReactNode {
  const open = useDialog();
  const [draft, keep] = useDraft(service);
  const [fault, setFault] = useState<unknown>();
  const [clashes, setClashes] = useState<string[]>([]);
  const outdated = draft.base.UpdatedAt !== service.UpdatedAt;
  const changed = isChanged(draft);

  function finish(): void {
    keep(undefined);
    close();
  }

  /** Does what needs the text to be sound, or says where it is not. */
  function ifSound(act: () => void): void {
    try {
      parseSettings(draft.text);
      setFault(undefined);
      act();
    } catch (error) {
      setFault(error);
    }
  }

  function mergeIn(): void {
    const merged = merge(draft, service);
    keep(merged.draft);
    setClashes(merged.clashes);
  }

  const discard = (
    <ChangeDialog title="Discard the draft" action="Discard" danger run={() => Promise.resolve()} then={finish}>
      <p>Your changes to {path} have not been saved, and will be lost.</p>
    </ChangeDialog>
  );
  const review = (): void =>
    open(<ReviewDialog id={service.ID} path={path} document={documentOf(draft, service)} saved={finish} />);
  const actions = (
    <>
      <Button small onClick={() => (changed ? open(discard) : close())}>
        {changed ? "Discard" : "Cancel"}
      </Button>
      <Button small kind="primary" disabled={!changed || outdated} onClick={() => ifSound(review)}>
        Review changes
      </Button>
    </>
  );
  return (
    <>
      {outdated && (
        <Notice tone="warn">
          <div className="row outdated">
            <span>
              This service was changed <Ago at={service.UpdatedAt} />, after you began. Your draft is kept: merge that change into
              it to go on.
            </span>
            <Button small icon={GitMerge} onClick={() => ifSound(mergeIn)}>
              Merge
            </Button>
          </div>
        </Notice>
      )}
      {clashes.length > 0 && !outdated && (
        <Notice tone="warn">{`Both edits changed ${clashes.map((key) => `\`${key}\``).join(", ")}. The draft has your value, and the review shows what it would replace.`}</Notice>
      )}
      {fault !== undefined && (
        <div className="syntax-fault">
          <Failure error={fault} />
        </div>
      )}
      <Card title="Edit the configuration" flush actions={actions}>
        <Parts draft={draft} keep={keep} />
      </Card>
    </>
  );
}

/** The definition and each config file, one at a time. */
function Parts({ draft, keep }: { draft: Draft; keep: (draft: Draft) => void }): ReactNode {
  const open = useDialog();
  const [key, setKey] = useParam("file");
  const original = draftOf(draft.base);
  const file = Object.hasOwn(draft.files, key) ? draft.files[key] : undefined;
  const setFiles = (files: Files): void => keep({ ...draft, files });

  function add(name: string): void {
    setFiles({ ...draft.files, [name]: { Filename: name, Content: "" } });
    setKey(name);
  }

  function remove(): void {
    setFiles(Object.fromEntries(Object.entries(draft.files).filter(([name]) => name !== key)));
    setKey("");
  }

  const part = (name: string, label: string, changed: boolean): ReactNode => (
    <button key={name} type="button" aria-current={name === (file ? key : "")} onClick={() => setKey(name)}>
      {name ? <FileText /> : <FileCog />}
      <span className="wrap">{label}</span>
      {changed && (
        <span role="img" aria-label="changed">
          <Dot tone="busy" />
        </span>
      )}
    </button>
  );
  return (
    <div className="editor">
      <nav aria-label="Parts of the configuration">
        {part("", "Definition", draft.text !== original.text)}
        {Object.entries(draft.files).map(([name, each]) =>
          part(name, each.Filename, each.Content !== original.files[name]?.Content),
        )}
        <div className="row">
          <Button small kind="quiet" icon={Plus} onClick={() => open(<AddFileDialog files={draft.files} add={add} />)}>
            Add a config file
          </Button>
          {file && (
            <Button small kind="quiet" icon={Trash2} onClick={remove}>
              Remove this file
            </Button>
          )}
        </div>
      </nav>
      {file ? (
        <CodeArea
          key={key}
          label={`Content of ${file.Filename}`}
          value={file.Content}
          onChange={(Content) => setFiles({ ...draft.files, [key]: { ...file, Content } })}
        />
      ) : (
        <CodeArea label="Definition, as YAML" value={draft.text} onChange={(text) => keep({ ...draft, text })} />
      )}
    </div>
  );
}

function AddFileDialog({ files, add }: { files: Files; add: (name: string) => void }): ReactNode {
  const open = useDialog();
  const [name, setName] = useState("");
  const taken = Object.entries(files).some(([key, file]) => key === name || file.Filename === name);
  function submit(): void {
    add(name);
    open(null);
  }
  const footer = (
    <>
      <Button onClick={() => open(null)}>Cancel</Button>
      <Button type="submit" kind="primary" disabled={taken || name === ""}>
        Add
      </Button>
    </>
  );
  return (
    <Dialog title="Add a config file" footer={footer} onSubmit={submit}>
      <Field
        label="Path"
        hint={taken ? "The service has that file already." : "Where each instance finds it, such as /etc/app.conf."}
      >
        <input value={name} onChange={(event) => setName(event.target.value.trim())} autoCapitalize="off" spellCheck={false} />
      </Field>
    </Dialog>
  );
}
