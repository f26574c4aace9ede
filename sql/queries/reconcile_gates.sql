SELECT aioqueue.reconcile_gates()
