import { Trash2 } from "lucide-react";
import { Button, counted } from "../../ui";
import { removeNodes } from "../canvas/commands";
import { isEditable, useEditor } from "../store";

/** Deletes what is selected. It does not ask, since that can be undone. */
export function Delete() {
  const count = useEditor(({ selection }) => selection.length);
  return (
    useEditor(isEditable) && (
      <Button small icon={Trash2} onPress={removeNodes}>
        Delete {count > 1 ? counted(count, "node") : "this node"}
      </Button>
    )
  );
}
