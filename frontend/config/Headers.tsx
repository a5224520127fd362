import { Checkbox, Input, SecretInput } from '@grafana/ui';
import type { Secrets, Settings } from '../types';
import { List } from '../ui/List';
import { type Form, secretProps, update } from './fields';

type Header = NonNullable<Settings['httpHeaders']>[number];

const secretName = ({ name }: Header) => `secureHttpHeaders.${name}`;

/** A secret header's value is kept among the secrets, under the header's name, and never in the plain settings. */
export function Headers({ form }: { form: Form }) {
  const headers = form.options.jsonData.httpHeaders ?? [];
  const isStored = (header: Header) => header.secure && Boolean(form.options.secureJsonFields?.[secretName(header)]);
  // The rows hold every value that the browser knows, so a value follows its row through a rename or a toggle.
  const rows = headers.map((header) =>
    header.secure ? { ...header, value: form.options.secureJsonData?.[secretName(header)] ?? '' } : header,
  );
  const save = (changed: Header[]) => {
    const secrets: Secrets = {};
    for (const header of headers.filter(({ secure }) => secure)) {
      if (!changed.some((other) => other.secure && other.name === header.name)) {
        secrets[secretName(header)] = '';
      }
    }
    for (const header of changed.filter((row) => row.secure && !isStored(row))) {
      secrets[secretName(header)] = header.value;
    }
    update(form, { httpHeaders: changed.map((row) => (row.secure ? { ...row, value: '' } : row)) }, secrets);
  };

  return (
    <List<Header> noun="header" items={rows} blank={{ name: '', value: '', secure: false }} onChange={save}>
      {(header, change) => (
        <>
          <Input
            aria-label="Header name"
            placeholder="Name"
            width={26}
            disabled={isStored(header)}
            value={header.name}
            onChange={(event) => change({ name: event.currentTarget.value })}
          />
          {header.secure ? (
            <SecretInput
              aria-label="Header value"
              placeholder="Value"
              width={30}
              {...secretProps(form, secretName(header))}
            />
          ) : (
            <Input
              aria-label="Header value"
              placeholder="Value"
              width={30}
              value={header.value}
              onChange={(event) => change({ value: event.currentTarget.value })}
            />
          )}
          <Checkbox
            label="Secret"
            disabled={isStored(header)}
            value={header.secure}
            onChange={() => change({ secure: !header.secure })}
          />
        </>
      )}
    </List>
  );
}
