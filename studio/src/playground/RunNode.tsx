import { useMutation } from "@tanstack/react-query";
import { Eye, Play } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { useEditor, useMayRun } from "../editor/store";
import { IconButton } from "../ui";
import { inputsOf, runNode, type Sample } from "./trials";

const NodeDialog = lazy(() => import("./NodeDialog"));

/** For a node's toolbar: runs the node alone, or shows what it gave in the latest run. */
export function RunNode({ id }: { id: string }) {
  const [purpose, setPurpose] = useState<"run" | "inspect">();
  const trial = useMutation({ mutationFn: (sample?: Sample) => runNode(id, sample) });
  const mayRun = useMayRun();
  const hasRun = useEditor(({ activity }) => Object.hasOwn(activity, id));
  if (!mayRun) return null;

  function start() {
    const { chat, webhook } = inputsOf(useEditor.getState().flow, id);
    if (!chat && !webhook) trial.mutate(undefined);
    setPurpose("run");
  }
  function close() {
    trial.reset();
    setPurpose(undefined);
  }
  return (
    <>
      <IconButton label="Run this node" icon={Play} onPress={start} />
      {hasRun && <IconButton label="Latest outputs" icon={Eye} onPress={() => setPurpose("inspect")} />}
      <Suspense>
        {purpose && <NodeDialog id={id} trial={purpose === "run" ? trial : undefined} onClose={close} />}
      </Suspense>
    </>
  );
}
