/** The button that leads to mending a problem, where there is one. */

import { Cpu, KeyRound, Trash2 } from "lucide-react";
import { type ComponentProps, lazy, Suspense } from "react";
import type { Schemas } from "../../api/client";
import { own } from "../../api/json";
import { useMe } from "../../shell/session";
import { Button, Dialog, Done, Loading, Opens } from "../../ui";
import { NewSecret, scopeOf } from "../fields/secrets";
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
  return (
    <Opens small icon={Cpu} label="Add a provider">
      {(close) => (
        <Dialog wide title="Add a provider" onClose={close} footer={<Done onPress={close} />}>
          <Suspense fallback={<Loading what="the providers" />}>
            <Providers compact />
          </Suspense>
        </Dialog>
      )}
    </Opens>
  );
}

function StoreSecret(props: Omit<ComponentProps<typeof NewSecret>, "onClose">) {
  return (
    <Opens small icon={KeyRound} label="Store the secret">
      {(close) => <NewSecret {...props} onClose={close} />}
    </Opens>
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
