/** A button that opens a list to choose from. The list is not built until then, so a canvas can have hundreds. */

import { ChevronDown, type LucideIcon } from "lucide-react";
import { useState } from "react";
import * as Aria from "react-aria-components";
import { messageOf } from "../../api/client";
import type { Control } from "./control";

type Option = { label: string; note?: string; icon?: LucideIcon; isChosen?: boolean; onAction: () => void };

type ListProps = {
  options: Option[];
  /** The placeholder of a search box, if it is to have one. */
  search?: string;
  /** What stays in the list, whatever is searched for. */
  more?: (searched: string) => (Option | false)[];
  /** The query that the options come from. */
  source?: { isLoading: boolean; error: unknown };
};

type Props = ListProps & {
  control: Control;
  shown: string;
  isEmpty?: boolean;
};

export function Picker({ control, shown, isEmpty, ...list }: Props) {
  return (
    <Aria.MenuTrigger>
      <Aria.Button
        className="input select"
        aria-label={`${control.field.title}: ${shown}`}
        aria-describedby={control.describedBy}
        isDisabled={control.isDisabled}
      >
        <span className={`clip grow ${isEmpty ? "muted" : ""}`}>{shown}</span>
        <ChevronDown aria-hidden size={16} />
      </Aria.Button>
      <Aria.Popover className="popover fields-picker" placement="bottom start" maxHeight={360}>
        <List {...list} />
      </Aria.Popover>
    </Aria.MenuTrigger>
  );
}

function List({ options, search, more, source }: ListProps) {
  const [typed, setTyped] = useState("");
  const searched = typed.trim();
  const found = options.filter(({ label }) => label.toLowerCase().includes(searched.toLowerCase()));
  const shown = [...found, ...(more?.(searched) ?? [])].filter((option) => option !== false);
  const menu = (
    <>
      {source?.isLoading && <p className="fields-aside muted">Loading…</p>}
      {!!source?.error && <p className="fields-aside field-error">{messageOf(source.error)}</p>}
      <Aria.Menu className="options" renderEmptyState={() => <p className="fields-aside muted">Nothing to choose.</p>}>
        {shown.map(({ label, note, icon: Icon, isChosen, onAction }, index) => (
          <Aria.MenuItem
            key={`${index} ${label}`}
            textValue={label}
            className={`option ${isChosen ? "fields-chosen" : ""}`}
            onAction={onAction}
          >
            {Icon && <Icon aria-hidden size={16} />}
            <span className="clip grow">{label}</span>
            {note && <span className="clip muted small">{note}</span>}
          </Aria.MenuItem>
        ))}
      </Aria.Menu>
    </>
  );
  if (!search) return menu;
  return (
    <Aria.Autocomplete inputValue={typed} onInputChange={setTyped}>
      <Aria.TextField aria-label={search} className="fields-search" autoFocus>
        <Aria.Input className="input" placeholder={search} />
      </Aria.TextField>
      {menu}
    </Aria.Autocomplete>
  );
}
