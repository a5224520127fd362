import type { DataSourceSettings } from '@grafana/data';
import { Button, Card, Grid, LinkButton, Stack, Text } from '@grafana/ui';
import { backend } from '../grafana/backend';
import { PLUGIN_ID, PLUGIN_URL } from '../grafana/plugin';

export interface Listed {
  uid: string;
  title: string;
}

export function Home({ dashboards, sources }: { dashboards: Listed[]; sources: DataSourceSettings[] }) {
  const addSource = async () => {
    const uid = `rollhouse-${Date.now().toString(36)}`;
    await backend.post('/api/datasources', { uid, name: uid, type: PLUGIN_ID, access: 'proxy', jsonData: {} });
    location.assign(`/datasources/${uid}`);
  };
  return (
    <Stack direction="column" gap={2} maxWidth={120}>
      <Text element="h2">Dashboards</Text>
      <Grid columns={2} gap={1}>
        {dashboards.map(({ uid, title }) => (
          <Card key={uid} href={`/d/${uid}`} noMargin>
            <Card.Heading>{title}</Card.Heading>
          </Card>
        ))}
      </Grid>
      <Text element="h2">Data sources</Text>
      {sources.map(({ uid, name }) => (
        <Card key={uid} noMargin>
          <Card.Heading>{name}</Card.Heading>
          <Card.Figure>
            <img src={`${PLUGIN_URL}/img/logo.svg`} alt="" />
          </Card.Figure>
          <Card.Actions>
            <LinkButton variant="secondary" href={`/explore/${uid}`}>
              Build a panel
            </LinkButton>
            <LinkButton variant="secondary" href={`/datasources/${uid}`}>
              Settings
            </LinkButton>
          </Card.Actions>
        </Card>
      ))}
      <div>
        <Button icon="plus" onClick={addSource}>
          Add data source
        </Button>
      </div>
    </Stack>
  );
}
