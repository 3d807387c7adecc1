"""Configurations of the job router, and what it adds to a job."""

# A job picks its route with Route = "copy" or "in place".
ROUTER = """
DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 1
JOB_ROUTER_HOOK_KEYWORD = LOWCPU
JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = false
JOB_ROUTER_ROUTE_NAMES = Copy InPlace
JOB_ROUTER_ROUTE_Copy @=end
    UNIVERSE vanilla
    REQUIREMENTS Route == "copy"
    SET Route "done"
@end
JOB_ROUTER_ROUTE_InPlace @=end
    UNIVERSE vanilla
    EditJobInPlace = true
    REQUIREMENTS Route == "in place"
    SET Route "done"
@end
START = TARGET.Route =?= undefined || TARGET.Route =?= "done"
"""
# A job with Routed = false is edited in place.
EDITING_ROUTER = """
DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 1
JOB_ROUTER_HOOK_KEYWORD = LOWCPU
JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = false
JOB_ROUTER_ROUTE_NAMES = Edit
JOB_ROUTER_ROUTE_Edit @=end
    UNIVERSE vanilla
    EditJobInPlace = true
    REQUIREMENTS Routed =?= false
    SET Routed true
@end
START = TARGET.Routed =!= false
"""


def values(ad):
    return [ad.get(name) for name in ("LowCPUTimeout", "LowCPULimit", "LowCPUDefaulted")]
