package integration

import (
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// restrictedOpts connects a client as the SASL user, to whom the ACLs apply.
func (c *cluster) restrictedOpts() []kgo.Opt {
	c.t.Helper()
	return []kgo.Opt{c.saslSeeds(), kgo.SASL(saslMechanisms()[0])}
}

// denyOnTopic denies the SASL user one operation on a topic, and waits until every broker
// knows. The result allows it again, as does the test's end.
func (c *cluster) denyOnTopic(topic string, op kmsg.ACLOperation) (undo func()) {
	c.t.Helper()
	return c.deny(kmsg.ACLResourceTypeTopic, topic, op)
}

// deny is denyOnTopic for a resource of any type.
func (c *cluster) deny(resource kmsg.ACLResourceType, name string, op kmsg.ACLOperation) (undo func()) {
	c.t.Helper()
	denied := kmsg.CreateACLsRequestCreation{
		ResourceType: resource, ResourceName: name, ResourcePatternType: kadm.ACLPatternLiteral,
		Principal: "User:" + saslUser, Host: "*",
		Operation: op, PermissionType: kmsg.ACLPermissionTypeDeny,
	}
	// Once a resource has an ACL, whatever is not allowed is denied.
	rest := denied
	rest.Operation = kmsg.ACLOperationAll
	rest.PermissionType = kmsg.ACLPermissionTypeAllow

	undo = sync.OnceFunc(func() { c.deleteACLs(resource, name) })
	c.t.Cleanup(undo)
	req := kmsg.NewPtrCreateACLsRequest()
	req.Creations = []kmsg.CreateACLsRequestCreation{rest, denied}
	_, err := req.RequestWith(c.t.Context(), c.raw)
	require.NoError(c.t, err)
	c.awaitACLs(resource, name, len(req.Creations))
	return undo
}

func (c *cluster) deleteACLs(resource kmsg.ACLResourceType, name string) {
	ctx, cancel := attemptContext()
	defer cancel()
	req := kmsg.NewPtrDeleteACLsRequest()
	req.Filters = []kmsg.DeleteACLsRequestFilter{{
		ResourceType: resource, ResourceName: &name, ResourcePatternType: kadm.ACLPatternLiteral,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}
	_, err := req.RequestWith(ctx, c.raw)
	require.NoError(c.t, err)
	c.awaitACLs(resource, name, 0)
}

func (c *cluster) awaitACLs(resource kmsg.ACLResourceType, name string, want int) {
	eventually(c.t, "every broker has the ACLs", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		for _, broker := range c.raw.SeedBrokers() {
			req := kmsg.DescribeACLsRequest{
				ResourceType: resource, ResourceName: &name, ResourcePatternType: kadm.ACLPatternLiteral,
				Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
			}
			resp, err := req.RequestWith(ctx, broker)
			require.NoError(t, err)
			var acls []kmsg.DescribeACLsResponseResourceACL
			for _, r := range resp.Resources {
				acls = append(acls, r.ACLs...)
			}
			require.Len(t, acls, want)
		}
	})
}
