/** The button that leads to mending a problem, where there is one. */

import { Cpu, KeyRound, Trash2 } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/session";
import { Button, Dialog, Loading } from "../../ui";
import { own } from "../fields/control";
import { NewSecret, scopeOf } from "../fields/secrets";
import { Done } from "../fields/Writing";
import { type Component, type FlowNode, withValue } from "../flow";
import { change, useEditor } from "../store";

const Providers = lazy(async () => ({ default: (await import("../../settings/Providers")).Providers }));

/** The server names what is missing in the command that would store it. NAME stands for one yet to be chosen. */
const COMMAND = /`lockgate secrets set ([\w.-]+)(?: --tool '?([^\s'`]+))?/;

type Props = { problem: Schemas["FlowProblem"]; node: FlowNode; component: Component };

export function Fix({ problem, node, component }: Props) {
  const canStore = useMe().can("secrets");
  const canEdit = useEditor((editor) => editor.canEdit);
  const field = [...component.settings, ...component.inputs].find(({ name }) => name === problem.field);
  const [, name, tool] = COMMAND.exec(problem.message) ?? [];

  // A placeholder's message has its author's words in it.
  if (node.type === "placeholder") return null;
  if (problem.field && !field) return canEdit && <Leftover node={node} name={problem.field} />;
  if (!name || !canStore) return null;
  if (field?.widget === "model" && !own(node.values, field.name)) return <AddProvider />;
  const secret = component.settings.find(({ widget }) => widget === "secret");
  if (name === "NAME" && secret && !own(node.values, secret.name)) {
    const use = (stored: string) => change((flow) => withValue(flow, node.id, secret.name, stored));
    return canEdit && <StoreSecret {...scopeOf(node)} name="" onStored={use} />;
  }
  return <StoreSecret name={name} tool={tool} />;
}

function AddProvider() {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  return (
    <>
      <Button small icon={Cpu} onPress={() => setOpen(true)}>
        Add a provider
      </Button>
      {isOpen && (
        <Dialog wide title="Add a provider" onClose={close} footer={<Done onPress={close} />}>
          <Suspense fallback={<Loading what="the providers" />}>
            <Providers compact />
          </Suspense>
        </Dialog>
      )}
    </>
  );
}

function StoreSecret(props: Omit<Parameters<typeof NewSecret>[0], "onClose">) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button small icon={KeyRound} onPress={() => setOpen(true)}>
        Store the secret
      </Button>
      {isOpen && <NewSecret {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

/** A value or a connection for an input that the node does not have, and that so has no field to clear. */
function Leftover({ node, name }: { node: FlowNode; name: string }) {
  const end = `${node.id}.${name}`;
  const isConnected = useEditor(({ flow }) => flow.edges.some(({ to }) => to === end));
  if (!isConnected && own(node.values, name) === undefined) return null;
  const remove = () =>
    change((flow) => ({
      ...withValue(flow, node.id, name, undefined),
      edges: flow.edges.filter(({ to }) => to !== end),
    }));
  return (
    <Button small icon={Trash2} onPress={remove}>
      Remove the {isConnected ? "connection" : "value"}
    </Button>
  );
}
