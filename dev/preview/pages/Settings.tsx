import type { DataSourceSettings } from '@grafana/data';
import { Alert, Box, Button, Field, Input, LinkButton, Stack } from '@grafana/ui';
import { useState } from 'react';
import { useAction } from '../../../frontend/ui/useAsync';
import { backend } from '../grafana/backend';
import type { Plugin } from '../grafana/plugin';
import { instantiate } from '../grafana/services';

/** The frame that Grafana puts around a plugin's settings: the name, "Save & test", and its result. */
export function Settings({ plugin, saved }: { plugin: Plugin; saved: DataSourceSettings }) {
  const [options, setOptions] = useState<DataSourceSettings>({ ...saved, jsonData: saved.jsonData ?? {} });
  const url = `/api/datasources/uid/${saved.uid}`;
  const [health, saveAndTest] = useAction(async () => {
    await backend.put(url, options);
    const stored = await backend.get<DataSourceSettings>(url);
    setOptions(stored);
    return instantiate(plugin, stored).testDatasource();
  });
  const Editor = plugin.components.ConfigEditor!;
  return (
    <Box padding={3} backgroundColor="primary" borderColor="weak" borderStyle="solid" borderRadius="default">
      <Field label="Name">
        <Input
          id="name"
          width={40}
          value={options.name}
          onChange={(event) => setOptions({ ...options, name: event.currentTarget.value })}
        />
      </Field>
      <Editor options={options} onOptionsChange={setOptions} />
      <Box maxWidth={100} marginTop={2}>
        {health.value && <Alert severity="success" title={health.value.message} />}
        {health.error && <Alert severity="error" title={health.error} />}
        <Stack>
          <Button disabled={health.loading} onClick={saveAndTest}>
            Save &amp; test
          </Button>
          <LinkButton variant="secondary" href={`/explore/${saved.uid}`}>
            Build a panel
          </LinkButton>
        </Stack>
      </Box>
    </Box>
  );
}
