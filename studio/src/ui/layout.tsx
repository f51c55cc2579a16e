import type { ReactNode } from "react";
import * as Aria from "react-aria-components";

type PageProps = { title: string; about?: ReactNode; actions?: ReactNode; children: ReactNode };

export function Page({ title, about, actions, children }: PageProps) {
  return (
    <div className="page">
      <title>{`${title} · Lockgate`}</title>
      <header className="row wrap">
        <div className="page-title">
          <h1>{title}</h1>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

export type Tab = { id: string; label: string; content: ReactNode };
type TabsProps = { label: string; tabs: (Tab | false)[]; selected?: string; onSelect?: (id: string) => void };

/** A tab that is `false` is left out. */
export function Tabs({ label, tabs, selected, onSelect }: TabsProps) {
  const shown = tabs.filter((tab) => tab !== false);
  const key = onSelect && (shown.find((tab) => tab.id === selected) ?? shown[0])?.id;
  return (
    <Aria.Tabs className="tabs" selectedKey={key} onSelectionChange={(id) => id !== key && onSelect?.(String(id))}>
      <Aria.TabList aria-label={label} className="tab-list">
        {shown.map((tab) => (
          <Aria.Tab key={tab.id} id={tab.id} className="tab">
            {tab.label}
          </Aria.Tab>
        ))}
      </Aria.TabList>
      {shown.map((tab) => (
        <Aria.TabPanel key={tab.id} id={tab.id} className="tab-panel stack">
          {tab.content}
        </Aria.TabPanel>
      ))}
    </Aria.Tabs>
  );
}

export type Column<T> = { title: string; cell: (row: T) => ReactNode; isNumber?: boolean; hideTitle?: boolean };
type TableProps<T> = {
  label: string;
  columns: Column<T>[];
  rows: readonly T[];
  keyOf: (row: T, index: number) => string;
};

/** On a phone, each row is a card of labelled values. */
export function Table<T>({ label, columns, rows, keyOf }: TableProps<T>) {
  return (
    <table className="table" aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, isNumber, hideTitle }) => (
            <th key={title} scope="col" className={isNumber ? "number" : undefined}>
              {hideTitle ? <Aria.VisuallyHidden>{title}</Aria.VisuallyHidden> : title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf(row, index)}>
            {columns.map(({ title, cell, isNumber, hideTitle }) => (
              <td
                key={title}
                data-title={hideTitle ? undefined : title}
                className={isNumber || hideTitle ? "number" : undefined}
              >
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt className="muted">{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
